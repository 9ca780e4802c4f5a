package importer

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/purecuda/purecuda/gen/internal/symtab"
)

// NVRTC returns the run-time compiler's table, given the folder that
// .ci/nvidia-files fills.
func NVRTC(root string) (*symtab.Table, error) {
	dir := filepath.Join(root, "nvrtc-header", includeDir)
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%w; run .ci/nvidia-files", err)
	}
	return Read(Headers{Dirs: []string{dir}, Include: []string{"nvrtc.h"}})
}
