package snapshot

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxUnpackedBytes is eight times etcd's largest advised quota.
const maxUnpackedBytes = 64 << 30

// unpack returns the content of a .gz or a .zip file, in a temporary file that has no name. Any other file is returned as it is.
func unpack(file *os.File, size int64) (_ *os.File, unpackedSize int64, err error) {
	var content io.ReadCloser
	switch strings.ToLower(filepath.Ext(file.Name())) {
	case ".gz":
		content, err = gzip.NewReader(file)
	case ".zip":
		content, err = onlyFile(file, size)
	default:
		return file, size, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = content.Close() }() // Reading it to its end has checked it.
	plain, err := os.CreateTemp("", "keelson-snapshot-")
	if err != nil {
		return nil, 0, err
	}
	if err = os.Remove(plain.Name()); err == nil { // A snapshot holds Secrets, so not even a kill may leave it behind.
		unpackedSize, err = io.Copy(plain, io.LimitReader(content, maxUnpackedBytes+1))
	}
	if unpackedSize > maxUnpackedBytes {
		err = fmt.Errorf("it unpacks to more than %d GiB", maxUnpackedBytes>>30)
	}
	if err != nil {
		return nil, 0, errors.Join(err, plain.Close())
	}
	return plain, unpackedSize, nil
}

func onlyFile(file io.ReaderAt, size int64) (io.ReadCloser, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		return f.FileInfo().IsDir() || strings.HasPrefix(f.Name, "__MACOSX/") // Finder adds that folder.
	})
	if len(files) != 1 {
		return nil, fmt.Errorf("it holds %d files, and not one: unpack it, and name the snapshot", len(files))
	}
	return files[0].Open()
}
