// Package upgrade tests that a fleet made with the last release can be upgraded
// to the working tree, and that the upgrade changes no App. `make test` runs it.
package upgrade
