package redisstore

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/turnloop-go/turnloop/store"
)

// keyNames end the names of a session's keys, in the order of every script's KEYS.
var keyNames = [...]string{
	"meta",      // hash: the head and the lease; see lua/prelude.lua
	"log",       // list: the records
	"marks",     // hash: a value for each mark
	"expiries",  // sorted set: marks by deadline
	"queue",     // sorted set: tickets by place in line
	"tickets",   // sorted set: tickets by deadline
	"followers", // sorted set: "TAG MAILBOX" by deadline
	"events",    // stream: entries with the ID EPOCH-SEQ
}

const (
	logKey     = 1  // the index of "log" in keyNames
	digestSize = 16 // bytes of SHA-256 in a hash tag

	// worklistShards is part of the layout: every instance must look in the same ones.
	worklistShards = 4
)

// escapeBraces keeps a prefix from making a hash tag of its own.
var escapeBraces = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")

// sessionKeys returns PREFIX{DIGEST}:NAME for each of keyNames, cut from one string.
func sessionKeys(prefix string, key store.Key) []string {
	var scratch [256]byte
	sum := sha256.Sum256(appendFields(scratch[:0], key.Agent, key.Owner, key.Tag))
	stem := append(append(scratch[:0], prefix...), '{')
	stem = append(hex.AppendEncode(stem, sum[:digestSize]), "}:"...)

	var all strings.Builder
	all.Grow(len(keyNames) * (len(stem) + len("followers")))
	keys := make([]string, len(keyNames))
	for i, name := range keyNames {
		start := all.Len()
		all.Write(stem)
		all.WriteString(name)
		keys[i] = all.String()[start:]
	}
	return keys
}

// worklistKey returns PREFIX{DIGEST}:jobs, a sorted set of jobs by the time when
// they are due. Each of an agent's shards has a hash tag of its own.
func worklistKey(prefix, agent string, shard int) string {
	sum := sha256.Sum256(appendFields(nil, agent, strconv.Itoa(shard)))
	return prefix + "{" + hex.EncodeToString(sum[:digestSize]) + "}:jobs"
}

// appendFields encodes fields so that no two lists of them give the same bytes.
func appendFields(buf []byte, fields ...string) []byte {
	for _, field := range fields {
		buf = append(binary.AppendUvarint(buf, uint64(len(field))), field...)
	}
	return buf
}

// markField keeps every mark's name apart from the field by which marks vouches for the log.
func markField(name string) string { return ":" + name }

// newMailbox returns the name of a Pub/Sub channel that no other Store has.
func newMailbox(prefix string) string { return prefix + "wake:" + rand.Text() }
