//go:build nocuda || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package loader

import (
	"errors"
	"fmt"
	"io"
	"runtime"
)

func unsupported() error {
	switch platform := runtime.GOOS + "/" + runtime.GOARCH; platform {
	case "linux/amd64", "linux/arm64", "windows/amd64":
		return fmt.Errorf("%w: this program was built with the tag nocuda; build it without", errors.ErrUnsupported)
	default:
		return fmt.Errorf("%w on %s; use linux/amd64, linux/arm64 or windows/amd64", errors.ErrUnsupported, platform)
	}
}

// Open and Find stop at unsupported, before any of these.

func hostSystem() system                           { return system{} }
func load(string) (*Library, error)                { return nil, unsupported() }
func loaded(string) *Library                       { return nil }
func lookup(uintptr, string) uintptr               { return 0 }
func answersAsStub(uintptr) bool                   { return false }
func inspectFormat(io.ReaderAt, int64, Spec) error { return unsupported() }
