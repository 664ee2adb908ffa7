package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed means that the bytes are not a valid encoding.
var ErrMalformed = errors.New("malformed encoding")

// AppendInt appends a number that is not negative.
func AppendInt(b []byte, n int) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

// AppendString appends s behind its length.
func AppendString(b []byte, s string) []byte {
	return append(AppendInt(b, len(s)), s...)
}

// Reader reads what the Append functions wrote. After a fault it returns zero
// values, so that its caller need check only [Reader.Close].
type Reader struct {
	rest string
	bad  bool
}

// NewReader reads from s. The strings that it returns share s's memory.
func NewReader(s string) *Reader { return &Reader{rest: s} }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.bad = "", true }

// Rest returns all that is unread.
func (r *Reader) Rest() string { return r.Take(len(r.rest)) }

// More reports whether anything is unread.
func (r *Reader) More() bool { return r.rest != "" }

// Close reports whether the input was valid and wholly read.
func (r *Reader) Close() error {
	if r.bad || r.rest != "" {
		return ErrMalformed
	}
	return nil
}

// Take returns the next n bytes.
func (r *Reader) Take(n int) string {
	if n > len(r.rest) {
		r.Fail()
		return ""
	}
	s := r.rest[:n]
	r.rest = r.rest[n:]
	return s
}

// Byte returns the next byte.
func (r *Reader) Byte() byte {
	if s := r.Take(1); s != "" {
		return s[0]
	}
	return 0
}

// Uint64 reads what binary.AppendUvarint wrote.
func (r *Reader) Uint64() uint64 {
	var n uint64
	for shift := 0; shift < 64; shift += 7 {
		c := r.Byte()
		n |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return n
		}
	}
	r.Fail()
	return 0
}

// Int reads what [AppendInt] wrote.
func (r *Reader) Int() int {
	const limit = ^uint(0) >> 2 // Any two can be added.
	n := r.Uint64()
	if n > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Count reads how many items follow. Each takes a byte at least, so the count
// is safe to allocate for.
func (r *Reader) Count() int {
	n := r.Int()
	if n > len(r.rest) {
		r.Fail()
		return 0
	}
	return n
}

// Text reads what [AppendString] wrote.
func (r *Reader) Text() string { return r.Take(r.Int()) }
