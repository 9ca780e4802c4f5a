package loader

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

// buildCache writes an ld.so.cache from pairs of name and path.
func buildCache(entries ...[2]string) []byte {
	order := binary.LittleEndian
	cache := order.AppendUint32([]byte("glibc-ld.so.cache1.1"), uint32(len(entries)))
	cache = append(cache, make([]byte, 24)...)
	var text []byte
	for _, entry := range entries {
		cache = order.AppendUint32(cache, 0x303)
		for _, s := range entry {
			cache = order.AppendUint32(cache, uint32(48+24*len(entries)+len(text)))
			text = append(append(text, s...), 0)
		}
		cache = append(cache, make([]byte, 12)...)
	}
	return append(cache, text...)
}

func TestCachedPaths(t *testing.T) {
	cache := buildCache([2]string{"liba.so.1", "/x/liba.so.1"}, [2]string{"liba.so.12", "/x/liba.so.12"}, [2]string{"liba.so.1", "/y/liba.so.1"})
	want := []string{"/x/liba.so.1", "/y/liba.so.1"}
	assert.Equal(t, want, cachedPaths(cache, "liba.so.1"))
	assert.Equal(t, want, cachedPaths(append([]byte("ld.so-1.7.0\x00\x00\x00\x00\x00"), cache...), "liba.so.1"), "after the older table")
	assert.Empty(t, cachedPaths(cache, "liba.so"))
}

func TestDamagedCacheGivesOnlyAbsolutePaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cache := buildCache([2]string{"a", "/x/a"}, [2]string{"a", "/y/a"})
		cache[rapid.IntRange(0, len(cache)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		for _, path := range cachedPaths(cache[:rapid.IntRange(0, len(cache)).Draw(t, "length")], "a") {
			assert.Equal(t, byte('/'), path[0])
		}
	})
}
