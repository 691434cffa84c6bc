package archive

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Every piece is a row of blocks, each a zstd frame, and then an index in a frame that zstd skips. So `zstd -d` turns
// a snapshot into a file for etcdutl, one block can be read by itself, and segments are merged without being unpacked.
//
//	block ... | skippable frame: index as JSON | length of the index | CRC-32C of the index | "KLSA" and the format's number
//
// The index has each block's length and checksum, and the piece's name, so no byte is unchecked.
const (
	format         = 1
	formatMagic    = "KLSA"
	skippableMagic = 0x184D2A5B
	frameHeadSize  = 8
	footerSize     = 16
	// tailGuess is how much of a piece's end is fetched in the hope that it holds the index.
	tailGuess = 64 << 10
	// maxBlockBytes is above any one revision of a store, since a block never splits one.
	maxBlockBytes = 2 << 30
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// Neither can fail with these options.
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes))
		return d
	})
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

type index struct {
	Name   string  `json:"name"`
	Blocks []block `json:"blocks"`
	// End describes the store at the piece's last revision.
	End fingerprint `json:"end"`
}

type block struct {
	Size int64  `json:"size"`
	Sum  uint32 `json:"sum"`
	// Keys holds four bytes for each key that the block changes, and for each folder of those keys.
	Keys []byte `json:"keys,omitempty"`
}

// A DamageError names a piece that was read and isn't what it should be.
type DamageError struct {
	piece piece
	what  string
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged: %s", e.piece.name(), e.what) }

// A pieceWriter writes blocks and then their index.
type pieceWriter struct {
	to    io.Writer
	index index
	size  int64
}

func (w *pieceWriter) add(plain, keys []byte) error {
	packed := packer().EncodeAll(plain, nil)
	return w.addPacked(packed, block{Size: int64(len(packed)), Sum: checksum(packed), Keys: keys})
}

func (w *pieceWriter) addPacked(packed []byte, b block) error {
	w.index.Blocks, w.size = append(w.index.Blocks, b), w.size+b.Size
	_, err := w.to.Write(packed)
	return err
}

// finish returns the piece with its size.
func (w *pieceWriter) finish(p piece, end fingerprint) (piece, error) {
	w.index.Name, w.index.End = p.name(), end
	text, err := json.Marshal(w.index)
	if err != nil {
		return p, err
	}
	frame := frameOf(text)
	p.size = w.size + int64(len(frame))
	_, err = w.to.Write(frame)
	return p, err
}

func frameOf(index []byte) []byte {
	put := binary.LittleEndian.AppendUint32
	frame := append(put(put(nil, skippableMagic), uint32(len(index)+footerSize)), index...)
	return put(append(put(put(frame, uint32(len(index))), checksum(index)), formatMagic...), format)
}

func (a *Archive) fetch(ctx context.Context, p piece, offset, length int64) ([]byte, error) {
	body, err := a.store.Open(ctx, a.prefix+p.name(), offset, length)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", p.name(), err)
	}
	defer func() { _ = body.Close() }() // It was only read.
	data := make([]byte, length)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", p.name(), err)
	}
	return data, nil
}

// An openPiece has had its index read.
type openPiece struct {
	piece
	index
	archive *Archive
	// whole is all of a piece that is so small that it came with its index.
	whole []byte
}

func (a *Archive) open(ctx context.Context, p piece) (*openPiece, error) {
	if p.size < frameHeadSize+footerSize {
		return nil, &DamageError{p, "it is cut short"}
	}
	tail, err := a.fetch(ctx, p, max(0, p.size-tailGuess), min(p.size, tailGuess))
	if err != nil {
		return nil, err
	}
	footer := tail[len(tail)-footerSize:]
	frameSize := frameHeadSize + int64(binary.LittleEndian.Uint32(footer)) + footerSize
	switch found := binary.LittleEndian.Uint32(footer[12:]); {
	case string(footer[8:12]) != formatMagic || frameSize > p.size:
		return nil, &DamageError{p, "it doesn't end in an index"}
	case found != format:
		return nil, fmt.Errorf("%s has format %d, and this Keelson reads format %d: upgrade Keelson, unless the file is damaged", p.name(), found, format)
	case frameSize > int64(len(tail)):
		if tail, err = a.fetch(ctx, p, p.size-frameSize, frameSize); err != nil {
			return nil, err
		}
	}
	o, frame := &openPiece{piece: p, archive: a}, tail[int64(len(tail))-frameSize:]
	text := frame[frameHeadSize : frameSize-footerSize]
	if !bytes.Equal(frame, frameOf(text)) || json.Unmarshal(text, &o.index) != nil {
		return nil, &DamageError{p, "its index doesn't match its checksum"}
	}
	size := frameSize
	for _, b := range o.Blocks {
		if size += b.Size; b.Size <= 0 || b.Size > p.size {
			return nil, &DamageError{p, "a block has an impossible length"}
		}
	}
	if size != p.size || o.Name != p.name() {
		return nil, &DamageError{p, "its index is of another name or length"}
	}
	if int64(len(tail)) == p.size {
		o.whole = tail
	}
	return o, nil
}

// eachPacked reads all blocks in one request.
func (o *openPiece) eachPacked(ctx context.Context, visit func(packed []byte, b block) error) error {
	var from io.Reader = bytes.NewReader(o.whole)
	if o.whole == nil {
		body, err := o.archive.store.Open(ctx, o.archive.prefix+o.name(), 0, 0)
		if err != nil {
			return fmt.Errorf("read %s: %w", o.name(), err)
		}
		defer func() { _ = body.Close() }() // It was only read.
		from = bufio.NewReaderSize(body, tailGuess)
	}
	var buffer bytes.Buffer
	for _, b := range o.Blocks {
		buffer.Reset()
		if _, err := io.CopyN(&buffer, from, b.Size); err != nil {
			return fmt.Errorf("read %s: %w", o.name(), err)
		}
		if err := errors.Join(ctx.Err(), o.check(buffer.Bytes(), b)); err != nil {
			return err
		}
		if err := visit(buffer.Bytes(), b); err != nil {
			return err
		}
	}
	return nil
}

func (o *openPiece) check(packed []byte, b block) error {
	if checksum(packed) != b.Sum {
		return &DamageError{o.piece, "a block doesn't match its checksum"}
	}
	return nil
}

// each visits the blocks' content, which is valid only during the call.
func (o *openPiece) each(ctx context.Context, visit func(plain []byte) error) error {
	var plain []byte
	return o.eachPacked(ctx, func(packed []byte, _ block) (err error) {
		if plain, err = o.unpack(packed, plain[:0]); err != nil {
			return err
		}
		return visit(plain)
	})
}

// eachChosen is each for a few blocks, which are fetched by themselves.
func (o *openPiece) eachChosen(ctx context.Context, chosen func(block) bool, visit func(plain []byte) error) (err error) {
	var end int64
	for _, b := range o.Blocks {
		if end += b.Size; !chosen(b) {
			continue
		}
		var data []byte
		if o.whole != nil {
			data = o.whole[end-b.Size : end]
		} else if data, err = o.archive.fetch(ctx, o.piece, end-b.Size, b.Size); err != nil {
			return err
		}
		if err := o.check(data, b); err != nil {
			return err
		}
		if data, err = o.unpack(data, nil); err != nil {
			return err
		}
		if err := visit(data); err != nil {
			return err
		}
	}
	return nil
}

func (o *openPiece) unpack(packed, into []byte) ([]byte, error) {
	plain, err := unpacker().DecodeAll(packed, into)
	if err != nil {
		return nil, &DamageError{o.piece, err.Error()}
	}
	return plain, nil
}
