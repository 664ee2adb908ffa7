// Package codec turns messages and artifacts into immutable strings and back.
//
// The encoding is canonical, so equal values have equal strings. Text is stored
// as it is, behind its length, so decoding shares it and costs no more than a
// structural copy. A session holds only these strings: what a handler reads is
// always a fresh decoding, and so is the same on a warm and a cold instance.
package codec
