package loader

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// ErrNotFound is matched by every error of [Open]: there is no copy of the
	// library that this process can use.
	ErrNotFound = errors.New("library not found")

	// ErrStub is matched by the error for a link-time stub: a library from the
	// CUDA toolkit that has the right exports and does nothing.
	ErrStub = errors.New("a link-time stub, not the real library")

	// ErrNoSymbol is matched by the error of [Library.Lookup].
	ErrNoSymbol = errors.New("no such export")

	errEmpty     = errors.New("the file is empty")
	errTruncated = errors.New("the file is truncated")
)

// openError says what Open tried.
type openError struct {
	spec     Spec
	cause    error       // set when no search was possible
	rejected []Candidate // the copies found, each with its fault
	searched []string
}

func (e *openError) Error() string {
	var parts []string
	if e.cause != nil {
		parts = append(parts, e.cause.Error())
	}
	for _, c := range e.rejected {
		parts = append(parts, printable(c.Path)+": "+printable(c.Err.Error()))
	}
	if len(e.searched) > 0 {
		no := "no "
		if len(e.rejected) > 0 {
			no = "no other "
		}
		parts = append(parts, no+strings.Join(e.spec.Files, " or ")+" in "+printable(strings.Join(e.searched, ", ")))
	}
	if e.cause == nil && e.spec.Hint != "" {
		parts = append(parts, e.spec.Hint)
	}
	return "cannot load " + e.spec.name() + ": " + strings.Join(parts, "; ")
}

func (e *openError) Unwrap() []error {
	errs := []error{ErrNotFound}
	if e.cause != nil {
		errs = append(errs, e.cause)
	}
	for _, c := range e.rejected {
		errs = append(errs, c.Err)
	}
	return errs
}

// printable quotes text from the environment if it could garble a log line.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}

// withoutPath drops the path from an error that is shown beside that path.
func withoutPath(err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		return pe.Err
	}
	return err
}
