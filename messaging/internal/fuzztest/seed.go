// Package fuzztest gives fuzz targets enough inputs to be useful in a plain `go test`.
package fuzztest

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mutants is how many seeded variants of each sample a plain `go test` tries. With -fuzz they are only the start.
const mutants = 1500

var (
	jsonValue = regexp.MustCompile(`"[^"]*"|-?[0-9]+|true|false`)
	awkward   = []string{
		`null`, `""`, `[]`, `{}`, `[null]`, `-1`, `0`, `1.5`, `1e999`, `9223372036854775807`, `-9223372036854775808`, `true`,
		`"\u001b[2J\n"`, `"\ud800"`, "\"\xff\"", `"\u202e"`, `"../*.>"`, `"\\"`, `"wss://"`, `"` + strings.Repeat("é", 3000) + `"`,
	}
)

// Seed adds samples of JSON, and mutants of them: mostly with values swapped, so that they still parse.
func Seed(f *testing.F, samples ...[]byte) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, sample := range samples {
		f.Add(sample)
		for range mutants {
			data := slices.Clone(sample)
			for range 1 + random.IntN(3) {
				values, at := jsonValue.FindAllIndex(data, -1), random.IntN(len(data)+1)
				switch choice := random.IntN(10); {
				case choice < 7 && len(values) > 0:
					span := values[random.IntN(len(values))]
					data = slices.Replace(data, span[0], span[1], []byte(awkward[random.IntN(len(awkward))])...)
				case choice < 9:
					data = slices.Insert(data, at, byte(random.IntN(256)))
				default:
					data = slices.Delete(data, at, min(len(data), at+random.IntN(20)))
				}
			}
			f.Add(data)
		}
	}
}
