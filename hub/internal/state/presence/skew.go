package presence

import "time"

// furthestSkew keeps a clock that is wildly wrong within what a Duration holds.
const furthestSkew = 100 * 365 * 24 * time.Hour

// skew returns how far an agent's clock is ahead, given what was known. It moves only
// by a minute or more, so that the delay of a heartbeat never rewrites a status.
func skew(known time.Duration, agentTime int64, now time.Time) time.Duration {
	if agentTime == 0 {
		return known
	}
	measured := min(max(time.Unix(agentTime, 0).Sub(now), -furthestSkew), furthestSkew)
	switch {
	case measured.Abs() < time.Minute/3:
		return 0
	case (measured - known).Abs() < time.Minute:
		return known
	}
	return measured.Round(time.Minute)
}
