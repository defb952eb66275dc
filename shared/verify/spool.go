package verify

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
)

// spool is a list in a temporary file. It is filled, then read. The zero spool is empty.
type spool[T any] struct {
	count   int64
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func (s *spool[T]) add(item T) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "pintail-verify-"); err != nil {
			return scratchError(err)
		}
		// It is unlinked at once, so even a killed process leaves no keys behind. Where that is refused, discard removes it.
		_ = os.Remove(s.file.Name())
		s.buffer = bufio.NewWriterSize(s.file, 16<<10)
		s.encoder = gob.NewEncoder(s.buffer)
	}
	s.count++
	return scratchError(s.encoder.Encode(item))
}

// fewRows is how many keys are read back at once, where nothing is gained by more.
const fewRows = 2000

// chunks visits the items in order, up to size at a time, and empties the spool. visit must not keep the slice.
func (s *spool[T]) chunks(size int64, visit func([]T) error) error {
	defer s.discard()
	if s.count == 0 {
		return nil
	}
	flushed := s.buffer.Flush()
	if _, err := s.file.Seek(0, io.SeekStart); flushed != nil || err != nil {
		return scratchError(errors.Join(flushed, err))
	}
	decoder, buffer := gob.NewDecoder(s.file), make([]T, min(s.count, size))
	for left := s.count; left > 0; left -= size {
		chunk := buffer[:min(left, size)]
		clear(chunk) // gob leaves zero fields as they were
		for i := range chunk {
			if err := decoder.Decode(&chunk[i]); err != nil {
				return scratchError(err)
			}
		}
		if err := visit(chunk); err != nil {
			return err
		}
	}
	return nil
}

// discard empties the spool.
func (s *spool[T]) discard() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
		_ = os.Remove(s.file.Name())
	}
	*s = spool[T]{}
}

func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("using a temporary file; point TMPDIR at a folder with about 100 bytes free for each row: %w", err)
}
