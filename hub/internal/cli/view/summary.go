package view

import (
	"fmt"
	"io"
	"slices"

	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/messaging"
)

// The limits of a summary table. -o wide has none.
const (
	rowsShown    = 25
	detailLength = 150
)

// summaryTable is a table that stays short on a fleet of any size. Its last column is
// a detail, and the one before its state names what the row is about.
type summaryTable struct {
	header      []string
	rows        [][]string
	stateColumn int
	// problems, if set, has one key for each row. Rows with the same key may be shown as one.
	problems []string
}

func (t summaryTable) write(w io.Writer) {
	groups := t.groups()
	shown := min(len(groups), rowsShown)
	rows := [][]string{t.header}
	for _, group := range groups[:shown] {
		rows = append(rows, t.mergeRows(group))
	}
	print.Table(w, rows)

	var states []string
	left := map[string]int{}
	for _, group := range groups[shown:] {
		state := group[0][t.stateColumn]
		if left[state] == 0 {
			states = append(states, state)
		}
		left[state] += len(group)
	}
	for i, state := range states {
		states[i] = fmt.Sprintf("%d %s", left[state], state)
	}
	if len(states) > 0 {
		print.Linef(w, "… and %s; -o wide shows all.", join(", ", states...))
	}
}

// groups merges rows with the same problem, unless all rows fit. Otherwise one problem on a thousand clusters would hide the next.
func (t summaryTable) groups() (groups [][][]string) {
	if t.problems == nil || len(t.rows) <= rowsShown {
		return slices.Collect(slices.Chunk(t.rows, 1))
	}
	index := map[string]int{}
	for i, problem := range t.problems {
		if _, seen := index[problem]; !seen {
			index[problem], groups = len(groups), append(groups, nil)
		}
		groups[index[problem]] = append(groups[index[problem]], t.rows[i])
	}
	return groups
}

// mergeRows merges rows into one. A cell that differs between them becomes "various".
func (t summaryTable) mergeRows(group [][]string) []string {
	first, name, detail := group[0], t.stateColumn-1, len(t.header)-1
	folded := slices.Clone(first)
	for column, cell := range first {
		var cells []string
		for _, row := range group {
			cells = append(cells, row[column])
		}
		switch {
		case !slices.ContainsFunc(cells, func(other string) bool { return other != cell }):
		case column == name:
			folded[column] = messaging.SummarizeAfter(cells, 1)
		case column == detail:
			folded[column] = prefixed(first[name]+": ", cell)
		default:
			folded[column] = "various"
		}
	}
	folded[detail] = shorten(folded[detail], detailLength)
	return folded
}

func (c Cluster) problem() string {
	return fmt.Sprint(c.State, c.Silence.cause(), c.Reason, c.Message, c.Decommissioning)
}

func (i Installation) problem() string {
	if i.Silence != nil {
		return fmt.Sprint(i.App, i.Silence.cause())
	}
	return fmt.Sprint(i.App, i.State, i.Reason, i.HeldBy)
}

func (s *Silence) cause() string {
	if s == nil {
		return ""
	}
	return s.Reason
}
