package messaging

import (
	"fmt"
	"strings"

	"pennant.dev/pennant/messaging/internal/wire"
)

// MaxMessage is the most bytes that a status message may have.
const MaxMessage = 1024

// Truncate makes text fit in a status: printable, on one line, and at most MaxMessage bytes.
func Truncate(text string) string { return wire.Truncate(text, MaxMessage) }

// Summarize keeps a status message short on a fleet of any size, as in "a, b, c and 2 more". It does not sort the names.
func Summarize(names []string) string { return SummarizeAfter(names, 3) }

// SummarizeAfter joins the first limit names and counts the rest.
func SummarizeAfter(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}
