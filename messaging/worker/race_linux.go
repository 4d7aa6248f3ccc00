//go:build race

package worker

// raceOverhead is how many bytes the race detector maps for each byte of the heap.
const raceOverhead = 5
