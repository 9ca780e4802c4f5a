//go:build ((linux && !android && (amd64 || arm64)) || (windows && amd64)) && !nocuda

package loader

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const driverSource = `
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12000; return 0; }
`

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// place writes a file, and the folders above it.
func place(t *testing.T, data []byte, elem ...string) string {
	t.Helper()
	path := filepath.Join(elem...)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}
