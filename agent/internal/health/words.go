package health

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// meaning is what a condition's type, a reason or a phase says of an object.
type meaning int

const (
	meansNothing meaning = iota
	meansWorking
	meansChanging
	// meansNotWorking is a working word with a negation, such as NotReady. It may be a failure, or only a slow start.
	meansNotWorking
	meansFailure
)

func wordSet(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

var (
	// workingWords describe an object that works. A condition whose type ends in one should be True.
	workingWords = wordSet(`accepted admitted applied attached available bound complete completed compliant configured connected created
		deployed established healthy initialized installed programmed provisioned reachable ready reconciled registered released resolved
		scheduled succeeded success successful synced synchronized uptodate valid validated verified`)
	// workingStates do too, but only as a phase: a condition of such a type may well be False.
	workingStates = wordSet(`active done finished green ok online running stable`)
	changingWords = wordSet(`applying bootstrapping building configuring connecting creating deleting deploying draining expanding
		finalising finalizing initialising initializing inprogress installing issuing launching migrating modifying pending preparing
		progressing promoting provisioning queued rebalancing reconciling recovering resizing restarting restoring retrying rolling scaling
		scheduling starting stopping submitted syncing terminating updating upgrading waiting yellow`)
	failureWords = wordSet(`aborted backoff blocked broken canceled cancelled conflict conflicted crash crashed critical deadline degraded
		denied disconnected err error errored errors exception expired fail failed failing failure fatal faulted forbidden invalid lost
		misconfigured missing noncompliant notfound offline orphan orphaned red refused rejected stalled terminal timedout timeout unable
		unauthorized unavailable unhealthy unreachable unrecoverable unschedulable unsuccessful`)
	notWorkingWords = wordSet(`outofsync unbound unready unresolved`)
	negations       = wordSet(`no non not partially without`)
	// intendedWords, in a reason, say that a part is off because it was asked to be.
	intendedWords = wordSet(`disabled notapplicable notconfigured notenabled notneeded notrequested notrequired paused skipped suspended`)
)

var (
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// wordAfterAcronym finds the place to split a name such as DNSReady.
	wordAfterAcronym = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	// phrases are read as one word.
	phrases = strings.NewReplacer(
		" in progress ", " inprogress ", " up to date ", " uptodate ", " out of sync ", " outofsync ", " timed out ", " timedout ",
		" back off ", " backoff ", " resolved refs ", " resolved ", " non compliant ", " noncompliant ", " not found ", " notfound ",
		" not applicable ", " notapplicable ", " not configured ", " notconfigured ", " not enabled ", " notenabled ",
		" not needed ", " notneeded ", " not requested ", " notrequested ", " not required ", " notrequired ")
)

// wordsOf splits a name or a sentence, in any style of case, into words in lower case.
func wordsOf(text string) []string {
	words := wordPattern.FindAllString(wordAfterAcronym.ReplaceAllString(text, "$1 $2"), -1)
	return strings.Fields(phrases.Replace(" " + strings.ToLower(strings.Join(words, " ")) + " "))
}

func lastWord(text string) string {
	words := wordsOf(text)
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

func mentions(text string, words sets.Set[string]) bool {
	return slices.ContainsFunc(wordsOf(text), words.Has)
}

// meaningOf returns the worst that any word of a text means. A negation turns the words after it around.
func meaningOf(text string) meaning {
	worst, negated := meansNothing, false
	for _, word := range wordsOf(text) {
		switch working := workingWords.Has(word) || workingStates.Has(word); {
		case negations.Has(word):
			negated = true
		case working && negated, notWorkingWords.Has(word):
			worst = max(worst, meansNotWorking)
		case negated:
		case failureWords.Has(word):
			worst = meansFailure
		case changingWords.Has(word):
			worst = max(worst, meansChanging)
		case working:
			worst = max(worst, meansWorking)
		}
	}
	return worst
}
