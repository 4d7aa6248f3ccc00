package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pennant.dev/pennant/hub/internal/cli"
)

func cliPage() *page {
	p := newPage("Command reference", "the CLI's help",
		"[The pennant command](../cli.md) explains how these behave, and what they have in common.")
	root := cli.Command()
	commands := descendants(root)
	p.table("Command", "")
	for _, command := range commands {
		p.row(link(command.CommandPath()), prose(command.Short))
	}
	p.paragraph("Every command takes:")
	flagTable(p, root.PersistentFlags())

	for _, command := range commands {
		p.paragraph("## " + command.CommandPath())
		p.paragraph(prose(cmp.Or(command.Long, command.Short+".")))
		p.block("text", command.Parent().CommandPath()+" "+command.Use)
		flagTable(p, command.NonInheritedFlags())
		p.block("sh", strings.TrimSpace(strings.ReplaceAll("\n"+command.Example, "\n  ", "\n")))
	}
	return p
}

// descendants returns the commands that do something themselves.
func descendants(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.Hidden && (!command.HasSubCommands() || command.LocalNonPersistentFlags().HasAvailableFlags()) {
			commands = append(commands, command)
		}
		commands = append(commands, descendants(command)...)
	}
	return commands
}

func flagTable(p *page, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	p.table("Flag", "Default", "")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		placeholder, usage := pflag.UnquoteUsage(flag)
		spelling, standard := code(strings.TrimSpace("--"+flag.Name+" "+placeholder)), flag.DefValue
		if flag.Shorthand != "" {
			spelling = code("-"+flag.Shorthand) + ", " + spelling
		}
		if slices.Contains([]string{"false", "0", "0s", "[]"}, standard) {
			standard = ""
		}
		p.row(spelling, code(standard), prose(usage))
	})
}
