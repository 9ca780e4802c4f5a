//go:build linux && !android && (amd64 || arm64) && !nocuda

package loader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
)

// The few parts of ELF64 that inspection needs; debug/elf would add DWARF and
// two decompressors to every program.
const (
	elfHeaderSize  = 64
	elfSegmentSize = 56
	elfSectionSize = 64
	elfSymbolSize  = 24

	elfClass64      = 2
	elfLittleEndian = 1
	elfSharedObject = 3
	elfLoadSegment  = 1
	elfDynSymbols   = 11

	elfAMD64 = 62
	elfARM64 = 183

	// maxTable bounds what a damaged header can make inspection allocate.
	maxTable = 4 << 20
)

var le = binary.LittleEndian

type elfFile struct {
	r      io.ReaderAt
	header []byte
}

// read returns nil unless the file has all n bytes.
func (f elfFile) read(offset, n uint64) []byte {
	if n > maxTable {
		return nil
	}
	b := make([]byte, n)
	if _, err := f.r.ReadAt(b, int64(offset)); err != nil {
		return nil
	}
	return b
}

func inspectFormat(r io.ReaderAt, size int64, spec Spec) error {
	f := elfFile{r: r}
	if string(f.read(0, 4)) != "\x7fELF" {
		return errors.New("not an ELF library")
	}
	if f.header = f.read(0, elfHeaderSize); f.header == nil {
		return errTruncated
	}
	machine := uint16(elfAMD64)
	if runtime.GOARCH == "arm64" {
		machine = elfARM64
	}
	switch {
	case f.header[4] != elfClass64:
		return errors.New("a 32-bit library")
	case f.header[5] != elfLittleEndian || le.Uint16(f.header[18:]) != machine:
		return fmt.Errorf("built for another architecture than %s", runtime.GOARCH)
	case le.Uint16(f.header[16:]) != elfSharedObject:
		return errors.New("not a shared library")
	}

	// The linker maps segments unchecked, and dies of SIGBUS on a short file.
	segments := f.read(le.Uint64(f.header[32:]), uint64(le.Uint16(f.header[56:]))*elfSegmentSize)
	if segments == nil {
		return errTruncated
	}
	for s := segments; len(s) > 0; s = s[elfSegmentSize:] {
		offset, length := le.Uint64(s[8:]), le.Uint64(s[32:])
		if le.Uint32(s) == elfLoadSegment && length > 0 && (offset > uint64(size) || length > uint64(size)-offset) {
			return errTruncated
		}
	}

	if spec.driver && returnsStubCode(f.code(stubProbe)) {
		return ErrStub
	}
	return nil
}

// code returns the machine code of an exported function, or nil.
func (f elfFile) code(name string) []byte {
	sections := f.read(le.Uint64(f.header[40:]), uint64(le.Uint16(f.header[60:]))*elfSectionSize)
	section := func(i uint32) []byte {
		if int(i) >= len(sections)/elfSectionSize {
			return make([]byte, elfSectionSize)
		}
		return sections[int(i)*elfSectionSize:]
	}
	contents := func(s []byte) []byte { return f.read(le.Uint64(s[24:]), le.Uint64(s[32:])) }

	for s := sections; len(s) > 0; s = s[elfSectionSize:] {
		if le.Uint32(s[4:]) != elfDynSymbols {
			continue
		}
		names := contents(section(le.Uint32(s[40:])))
		for sym := contents(s); len(sym) >= elfSymbolSize; sym = sym[elfSymbolSize:] {
			if string(cString(names, le.Uint32(sym))) == name {
				text := section(uint32(le.Uint16(sym[6:])))
				offset := le.Uint64(sym[8:]) - le.Uint64(text[16:]) + le.Uint64(text[24:])
				return f.read(offset, le.Uint64(sym[16:]))
			}
		}
		break
	}
	return nil
}

// returnsStubCode reports whether a function's whole body is "return 34".
// Telling so from the file matters: once the stub is loaded, it answers to the
// driver's soname for every other library in the process.
func returnsStubCode(code []byte) bool {
	landingPad, body := "\xf3\x0f\x1e\xfa", "\xb8\x22\x00\x00\x00\xc3" // endbr64; mov eax, 34; ret
	if runtime.GOARCH == "arm64" {
		landingPad, body = "\x5f\x24\x03\xd5", "\x40\x04\x80\x52\xc0\x03\x5f\xd6" // bti c; mov w0, 34; ret
	}
	return bytes.HasPrefix(bytes.TrimPrefix(code, []byte(landingPad)), []byte(body))
}
