package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/armor"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/crd"
)

const (
	// format names the layout: gzip around lines of JSON, the Backup and then each object.
	format = "pennant.dev/backup/v1"
	// maxSize bounds the JSON, which is held in memory. It is etcd's default quota.
	maxSize = 2 << 30

	ageMagic  = "age-encryption.org/"
	gzipMagic = "\x1f\x8b"
)

var errTooLarge = fmt.Errorf("the backup is over the limit of %d GiB", maxSize>>30)

// Write writes the file, encrypted if there are recipients.
func (b *Backup) Write(w io.Writer, recipients []age.Recipient) error {
	if len(recipients) > 0 {
		sealed, err := age.Encrypt(w, recipients...)
		if err != nil {
			return err
		}
		if err := b.Write(sealed, nil); err != nil {
			return err
		}
		return sealed.Close()
	}
	packed := gzip.NewWriter(w)
	lines := json.NewEncoder(&limitedWriter{to: packed, room: maxSize})
	if err := lines.Encode(b); err != nil {
		return err
	}
	for _, object := range b.Objects {
		if err := lines.Encode(object); err != nil {
			return err
		}
	}
	return packed.Close()
}

// limitedWriter keeps a backup from being written that could not be read.
type limitedWriter struct {
	to   io.Writer
	room int64
}

func (l *limitedWriter) Write(data []byte) (int, error) {
	if l.room -= int64(len(data)); l.room <= 0 {
		return 0, errTooLarge
	}
	return l.to.Write(data)
}

// Read reads a whole file, and so finds any damage before anything is restored.
func Read(r io.Reader, identities []age.Identity) (*Backup, error) {
	file := bufio.NewReader(r)
	if starts(file, armor.Header) {
		file = bufio.NewReader(armor.NewReader(file))
	}
	if starts(file, ageMagic) {
		if len(identities) == 0 {
			return nil, errors.New("it is encrypted; name the file with its age key in --identity")
		}
		opened, err := age.Decrypt(file, identities...)
		if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
			return nil, errors.New("it is encrypted to another key; give --identity the file with the private key of one of its recipients")
		} else if err != nil {
			return nil, fmt.Errorf("decrypting it: %w", err)
		}
		file = bufio.NewReader(opened)
	}
	// A file that was cut short or altered fails its checksum, or its decryption.
	if _, err := file.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	if !starts(file, gzipMagic) {
		return nil, errors.New("it is not a file as 'pennant backup' wrote it; if it was unpacked, gzip it again")
	}
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, damaged(err)
	}
	content := &io.LimitedReader{R: unpacked, N: maxSize}
	b, err := decode(json.NewDecoder(content))
	if content.N == 0 {
		return nil, errTooLarge
	}
	return b, err
}

func decode(lines *json.Decoder) (*Backup, error) {
	b := &Backup{}
	lines.UseNumber()
	if err := lines.Decode(b); err != nil {
		return nil, damaged(err)
	}
	if b.Format != format {
		return nil, fmt.Errorf("its format is %.60q, and this program reads %s; use the version of pennant that wrote it", b.Format, format)
	}
	// This program's CRDs would drop the fields that they lack.
	if crd.Newer(b.Version, messaging.Version) {
		return nil, fmt.Errorf("pennant %.60s wrote it, and this is %s; use that version or a newer one", b.Version, messaging.Version)
	}
	for {
		object := &unstructured.Unstructured{}
		if err := lines.Decode(object); errors.Is(err, io.EOF) {
			return b, nil
		} else if err != nil {
			return nil, damaged(nil) // the decoder's error would quote the object, which may be a Secret
		}
		if !restorable(object) {
			return nil, fmt.Errorf("it holds a %.60s, which 'pennant backup' never writes", object.GetKind())
		}
		b.Objects = append(b.Objects, object)
	}
}

func starts(r *bufio.Reader, magic string) bool {
	head, _ := r.Peek(len(magic)) // a shorter file does not match
	return bytes.Equal(head, []byte(magic))
}

func damaged(cause error) error {
	return errors.Join(errors.New("it is damaged, cut short or no backup; copy it again, or use another"), cause)
}
