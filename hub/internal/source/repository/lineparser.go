package repository

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// lineParser reads a large index in the block style that every generator writes:
//
//	entries:
//	  web:
//	  - description: …
//	    urls:
//	    - web-1.4.2.tgz
//	    version: 1.4.2
//
// Indentation alone shows where each entry and each of its fields begins. The
// three fields that matter go to a real parser, one entry at a time.
type lineParser struct {
	index *index

	inEntries, sawEntries bool
	chart                 string
	// The columns of chart names, of the dash before an entry and of an entry's fields; -1 until known.
	chartColumn, dashColumn, fieldColumn int

	keeping bool
	kept    []byte
}

func (x *index) readLargeYAML(reader *bufio.Reader) error {
	s := &lineParser{index: x, chartColumn: -1, dashColumn: -1}
	for {
		line, readErr := reader.ReadSlice('\n')
		if errors.Is(readErr, bufio.ErrBufferFull) {
			return errEntryTooLarge
		} else if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		if err := s.line(bytes.TrimRight(line, " \r\n")); err != nil {
			return err
		}
		if readErr == nil {
			continue
		}
		if !s.sawEntries {
			return errNotAnIndex
		}
		return s.endEntry()
	}
}

func (s *lineParser) line(line []byte) error {
	text := bytes.TrimLeft(line, " ")
	column := len(line) - len(text)
	isItem := bytes.HasPrefix(text, []byte("- ")) || string(text) == "-"
	switch {
	case len(text) == 0 || text[0] == '#':
		return nil
	case column == 0:
		s.inEntries = key(text) == "entries"
		s.sawEntries = s.sawEntries || s.inEntries
		return s.endEntry()
	case !s.inEntries:
		return nil
	case !isItem && (s.chartColumn < 0 || column <= s.chartColumn):
		err := s.endEntry()
		s.chart, s.chartColumn, s.dashColumn = key(text), column, -1
		return err
	case isItem && (s.dashColumn < 0 || column == s.dashColumn):
		if err := s.endEntry(); err != nil {
			return err
		}
		s.dashColumn, s.fieldColumn = column, -1
		text = bytes.TrimLeft(text[1:], " ")
		return s.field(len(line)-len(text), text)
	}
	return s.field(column, text)
}

func (s *lineParser) field(column int, text []byte) error {
	switch {
	case len(text) == 0:
		return nil
	case s.fieldColumn < 0 && text[0] == '{': // an entry in flow style is kept whole
		s.fieldColumn, s.keeping = 0, true
	case s.fieldColumn < 0 || column == s.fieldColumn && text[0] != '-':
		name := key(text)
		s.fieldColumn, s.keeping = column, name == "version" || name == "digest" || name == "urls"
	}
	if !s.keeping {
		return nil
	}
	if len(s.kept)+column+len(text) > wholeIndexSize {
		return errEntryTooLarge
	}
	s.kept = append(append(append(s.kept, bytes.Repeat([]byte(" "), column)...), text...), '\n')
	return nil
}

func (s *lineParser) endEntry() error {
	text := s.kept
	s.kept, s.keeping = s.kept[:0], false
	if len(text) == 0 {
		return nil
	}
	var each entry
	if yaml.Unmarshal(text, &each) != nil {
		each = entry{} // counted, and passed over
	}
	return s.index.add(s.chart, each)
}

func key(text []byte) string {
	name, _, _ := bytes.Cut(text, []byte(":"))
	return string(bytes.Trim(name, `"' `))
}
