package health

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// stateKeys, alone or at the end of a longer name, name a field whose value is a phase.
	stateKeys = wordSet(`compliant health phase state status`)
	// flagKeys name a field that must be true.
	flagKeys = wordSet(`available healthy ready readyToUse valid`)
	// errorKeys name a field that must be empty.
	errorKeys = wordSet(`errMsg error errorDescription errorMessage errorReason errors failureMessage failureReason validationErrors`)
	// doubtfulStates are no failure in a condition or a reason, but are not healthy as the phase of the object itself.
	doubtfulStates = wordSet(`new unknown warn warning`)
)

// readStates reads the phases, flags and errors at the top of the status.
func (a *assessment) readStates() {
	for _, key := range a.status.keys() {
		if !a.skips(key) && stateKeys.Has(key) && meaningOf(a.status.text(key)) == meansWorking {
			a.working = true
		}
	}
	for _, key := range a.status.keys() {
		switch value := a.status[key]; {
		case a.skips(key):
		case stateKeys.Has(key), stateKeys.Has(lastWord(key)) && !a.ready:
			a.readState(a.status, "status", key)
		case flagKeys.Has(key) && strings.EqualFold(fmt.Sprint(value), "false") && !a.ready:
			a.add(sign{severity: notReady, what: "status." + key + " is false", quote: explanation(a.status)})
		case value == true && meaningOf(key) == meansFailure && !a.ready:
			a.add(sign{severity: failing, what: "status." + key + " is true", quote: explanation(a.status)})
		case errorKeys.Has(key) && !a.working:
			a.readError(key)
		}
	}
}

func (a *assessment) readError(key string) {
	switch value := a.status[key].(type) {
	case string, []any, map[string]any:
		if !blank(value) {
			a.add(sign{
				severity: failing, what: "status." + key + " is set", quote: cmp.Or(a.status.text(key), explanation(a.status.child(key))),
			})
		}
	}
}

// readPartStates reads the phase of a part. If the object says that it works, only the health of a part can say otherwise.
func (a *assessment) readPartStates(part fields, path string) {
	for _, key := range part.keys() {
		if stateKeys.Has(key) && (!a.working || key == "health") && !strings.EqualFold(part.text(key), "unknown") {
			a.readState(part, path, key)
		}
	}
}

func (a *assessment) readState(part fields, path, key string) {
	state := part.text(key)
	s := sign{what: fmt.Sprintf("%s.%s is %s", path, key, state), quote: explanation(part)}
	if strings.Contains(state, " ") {
		s.what, s.quote, s.position = path+"."+key, state, state
	}
	switch meaning := meaningOf(state); {
	case meaning == meansFailure:
		s.severity = failing
	case meaning == meansNotWorking:
		s.severity = notReady
	case meaning == meansChanging:
		s.severity = changing
	case meaning == meansNothing && stateKeys.Has(key) && !a.ready && doubtfulStates.Has(lastWord(state)):
		s.severity = notReady
	default:
		return
	}
	a.add(s)
}

func explanation(part fields) string {
	return cmp.Or(part.text("message"), part.text("errorMessage"), part.text("reason"), part.text("description"))
}

// readCounts compares the replicas that are ready, and those that are updated, with those that are wanted.
func (a *assessment) readCounts() {
	// An object that says that it is ready may have been scaled by other means than its spec.
	spec := a.spec
	if a.ready {
		spec = nil
	}
	a.compareCounts(a.status, "status", spec)
	for _, key := range []string{"unavailableReplicas", "numberUnavailable"} {
		if count, _ := a.status.number(key); count > 0 && !a.skips(key) {
			a.add(sign{severity: changing, what: "status." + key + " is not zero", position: fmt.Sprint(count)})
		}
	}
}

var (
	// countKey matches a count of the replicas, nodes, members and so on that have got somewhere.
	countKey = regexp.MustCompile(`^(ready|available|updated|updatedReady)([A-Z][a-z]+s)$`)
	// ratio is a count as kubectl shows it.
	ratio = regexp.MustCompile(`^(\d+)/(\d+)$`)
)

func (a *assessment) compareCounts(part fields, path string, spec fields) {
	for _, key := range part.keys() {
		if have, want := a.counts(part, key, spec); have < want && !a.skips(key) {
			s := sign{severity: changing, what: fmt.Sprintf("%s.%s is too low", path, key), position: fmt.Sprint(have)}
			if have == 0 && !strings.HasPrefix(key, "updated") {
				s.severity = notReady
			}
			a.add(s)
		}
	}
}

// counts returns the count in a field and what it should be, or zeros if the field is no such count.
func (a *assessment) counts(part fields, key string, spec fields) (have, want int64) {
	if both := ratio.FindStringSubmatch(part.text(key)); both != nil && mentions(key, wordSet("ready replicas")) {
		have, _ = strconv.ParseInt(both[1], 10, 64)
		want, _ = strconv.ParseInt(both[2], 10, 64)
		return have, want
	}
	have, isNumber := part.number(key)
	name := countKey.FindStringSubmatch(key)
	switch {
	case !isNumber:
		return 0, 0
	case key == "numberReady":
		want, _ = part.number("desiredNumberScheduled")
		return have, want
	case name == nil, strings.HasPrefix(key, "updated") && a.updatesInPart():
		return 0, 0
	}
	noun := name[2]
	for _, total := range []struct {
		in  fields
		key string
	}{{part, "desired" + noun}, {part, "expected" + noun}, {spec, strings.ToLower(noun)}, {part, strings.ToLower(noun)}} {
		if want, found := total.in.number(total.key); found {
			return have, want
		}
	}
	return 0, 0
}

// updatesInPart says whether the spec asks for some replicas to be left as they are.
func (a *assessment) updatesInPart() bool {
	strategy := a.spec.child("updateStrategy")
	partitioned := func(in fields) bool { return in["partition"] != nil && fmt.Sprint(in["partition"]) != "0" }
	return strategy.text("type") == "OnDelete" || partitioned(strategy) || partitioned(strategy.child("rollingUpdate"))
}
