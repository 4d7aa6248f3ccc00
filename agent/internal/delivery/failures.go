package delivery

import (
	"errors"
	"slices"
	"time"

	"pennant.dev/pennant/agent/internal/imagestore"
	"pennant.dev/pennant/messaging/imageref"
)

// afterCorruption is how long a job waits once a blob has arrived damaged twice, since each try takes the link for that blob again.
const afterCorruption = time.Hour

// needAction are the failures at the site that no retry will cure.
var needAction = []error{imageref.ErrInvalid, imagestore.ErrFull, imagestore.ErrUnsupported}

// failures judges each failure of one step in the light of those before it.
type failures struct {
	// since is when the step was first tried.
	since time.Time
	grace time.Duration
	// graceBegan is the start of an unbroken run of refusals by the hub, or of tries with no store.
	graceBegan  time.Time
	corruptions int
}

// verdict says what a failure means for its job.
type verdict struct {
	// lasting is true if someone must act.
	lasting bool
	// storeLost is true if some stores cannot take the image, or there has been none for the whole grace period.
	storeLost bool
	retryIn   time.Duration
}

func (f *failures) add(err error, now time.Time) verdict {
	noStore := errors.Is(err, imagestore.ErrNoStore)
	if !refused(err) && !noStore {
		f.graceBegan = time.Time{}
	} else if f.graceBegan.IsZero() {
		f.graceBegan = now
	}
	pastGrace := !f.graceBegan.IsZero() && now.Sub(f.graceBegan) >= f.grace
	v := verdict{
		lasting:   refused(err) && pastGrace || slices.ContainsFunc(needAction, func(target error) bool { return errors.Is(err, target) }),
		storeLost: noStore && pastGrace || errors.Is(err, imagestore.ErrPartial),
		retryIn:   waitAfter(f.since),
	}
	if errors.Is(err, imagestore.ErrCorrupt) {
		if f.corruptions++; f.corruptions > 1 {
			v.lasting, v.retryIn = true, afterCorruption
		}
	}
	return v
}
