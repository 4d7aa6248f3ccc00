//go:build !race

package worker

const raceOverhead = 1
