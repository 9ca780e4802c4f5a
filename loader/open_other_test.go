//go:build nocuda || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package loader

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnsupported(t *testing.T) {
	for _, override := range []string{"", t.TempDir()} {
		_, err := Open(CUDADriver(override))
		assert.ErrorIs(t, err, ErrNotFound)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Empty(t, Find(CUDADriver(override)))
	}
}
