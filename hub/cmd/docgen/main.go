// Docgen writes the manual's reference pages from the code. `make generate`
// runs it at the top of the repository.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const folder = "docs/reference"

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func generate() error {
	source, err := readAPI()
	if err != nil {
		return err
	}
	values, err := valuesPage()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for name, p := range map[string]*page{"api": apiPage(source), "cli": cliPage(), "reasons": reasonsPage(source), "values": values} {
		if err := os.WriteFile(filepath.Join(folder, name+".md"), p.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
