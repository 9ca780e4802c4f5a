package loader

import (
	"bytes"
	"encoding/binary"
)

// The layout of glibc's /etc/ld.so.cache. Before 2.32 the file began with a
// table in an older format, which the current table follows.
const (
	cacheMagic      = "glibc-ld.so.cache1.1"
	cacheHeaderSize = 48
	cacheEntrySize  = 24 // flags, name, path, unused: 4 bytes each; hwcap: 8
)

// cachedPaths returns the paths that the cache gives for a file name, in the
// cache's order and for every architecture. A damaged cache gives fewer.
func cachedPaths(cache []byte, file string) []string {
	start := bytes.Index(cache, []byte(cacheMagic))
	if start < 0 || len(cache)-start < cacheHeaderSize {
		return nil
	}
	cache = cache[start:] // string offsets count from here
	le := binary.LittleEndian
	var paths []string
	entries := cache[cacheHeaderSize:]
	for n := le.Uint32(cache[len(cacheMagic):]); n > 0 && len(entries) >= cacheEntrySize; n-- {
		if string(cString(cache, le.Uint32(entries[4:]))) == file {
			if path := cString(cache, le.Uint32(entries[8:])); bytes.HasPrefix(path, []byte("/")) {
				paths = append(paths, string(path))
			}
		}
		entries = entries[cacheEntrySize:]
	}
	return paths
}

// cString returns the NUL-terminated string at offset, or nil if there is none.
func cString(table []byte, offset uint32) []byte {
	if uint64(offset) >= uint64(len(table)) {
		return nil
	}
	s, _, ok := bytes.Cut(table[offset:], []byte{0})
	if !ok {
		return nil
	}
	return s
}
