//go:build nocuda || android || !(linux || windows) || !(amd64 || arm64)

package main

import (
	"errors"

	"github.com/purecuda/purecuda/loader"
)

// bind lets the example build where no library can be opened.
func bind[F any](*loader.Library, string, *F) error { return errors.ErrUnsupported }
