//go:build linux

package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	valueSize = 2048
	keyPrefix = "/registry/pods/"
)

// keyName sorts in the order of i.
func keyName(i int) string { return fmt.Sprintf("%steam-%03d/web-7c9d8f6b5-%06d", keyPrefix, i/500, i) }

// boilerplate is the text that all values share, as objects of one kind do.
var boilerplate = func() []byte {
	words := strings.Fields(`metadata name namespace labels annotations ownerReferences managedFields
		containers image ports containerPort protocol env valueFrom fieldRef resources limits requests
		cpu memory volumeMounts mountPath readOnly livenessProbe readinessProbe httpGet periodSeconds
		terminationMessagePath imagePullPolicy IfNotPresent restartPolicy Always dnsPolicy ClusterFirst
		serviceAccountName securityContext schedulerName tolerations NoExecute status conditions Ready`)
	rng := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for len(text) < valueSize {
		text = fmt.Appendf(text, `"f:%s":{},`, words[rng.IntN(len(words))])
	}
	return text[:valueSize]
}()

// valueOf is the value of key i at a version: boilerplate, of which a quarter
// is replaced by random hex (the UIDs, hashes and times of a real object).
func valueOf(i int, version int64) []byte {
	value := slices.Clone(boilerplate)
	rng := rand.NewPCG(uint64(i), uint64(version))
	var raw [16]byte
	for at := 0; at < valueSize; at += 128 {
		binary.LittleEndian.PutUint64(raw[:], rng.Uint64())
		binary.LittleEndian.PutUint64(raw[8:], rng.Uint64())
		hex.Encode(value[at:], raw[:])
	}
	return value
}
