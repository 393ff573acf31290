// Checks an unpacked bundle, and an exported log, with Go's own sumdb code.
// Usage: check BUNDLE-FOLDER EXPORTED-LOG-FOLDER WITNESS-VKEY
package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// witness checks C2SP cosignatures, whose key type x/mod does not know.
type witness struct {
	name string
	key  ed25519.PublicKey
}

func (w witness) Name() string { return w.name }

func (w witness) KeyHash() uint32 {
	sum := sha256.Sum256(append([]byte(w.name+"\n\x04"), w.key...))
	return binary.BigEndian.Uint32(sum[:])
}

func (w witness) Verify(text, stamped []byte) bool {
	signed := fmt.Sprintf("cosignature/v1\ntime %d\n%s", binary.BigEndian.Uint64(stamped), text)
	return ed25519.Verify(w.key, []byte(signed), stamped[8:])
}

func checkpoint(folder string, others ...note.Verifier) (int64, tlog.Hash) {
	own := must(note.NewVerifier(strings.TrimSpace(string(must(os.ReadFile(folder + "/vkey"))))))
	opened := must(note.Open(must(os.ReadFile(folder+"/checkpoint")), note.VerifierList(append(others, own)...)))
	lines := strings.Split(opened.Text, "\n")
	if lines[0] != own.Name() || len(opened.Sigs) != 1+len(others) {
		log.Fatal("wrong origin, or a signature is missing")
	}
	return must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))
}

func lines(path string) [][]byte {
	return bytes.Split(bytes.TrimSuffix(must(os.ReadFile(path)), []byte("\n")), []byte("\n"))
}

func main() {
	parts := strings.SplitN(os.Args[3], "+", 3)
	registry := witness{parts[0], must(base64.StdEncoding.DecodeString(parts[2]))[1:]}
	proofs := lines(os.Args[1] + "/entries.jsonl")
	for _, line := range proofs {
		var entry struct {
			Log, Leaf string
			Index     int64
			Proof     tlog.RecordProof
		}
		must(0, json.Unmarshal(line, &entry))
		size, root := checkpoint(os.Args[1]+"/logs/"+entry.Log, registry)
		must(0, tlog.CheckRecord(entry.Proof, size, root, entry.Index, tlog.RecordHash([]byte(entry.Leaf))))
	}

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, index := range indexes {
			found = append(found, stored[index])
		}
		return found, nil
	})
	leaves := lines(os.Args[2] + "/entries.jsonl")
	for index, leaf := range leaves {
		stored = append(stored, must(tlog.StoredHashes(int64(index), leaf, reader))...)
	}
	size, root := checkpoint(os.Args[2])
	if size != int64(len(leaves)) || root != must(tlog.TreeHash(size, reader)) {
		log.Fatal("the leaves don't give the signed root")
	}
	fmt.Println(len(proofs), "proofs,", size, "leaves")
}
