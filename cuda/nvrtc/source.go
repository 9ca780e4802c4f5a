package nvrtc

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"unicode/utf16"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode returns a file's text as NVRTC wants it: with no byte-order mark, no
// NUL, and LF at the end of each line.
func decode(name, text string) (string, error) {
	var order binary.ByteOrder
	switch {
	case strings.HasPrefix(text, "\xff\xfe\x00\x00"), strings.HasPrefix(text, "\x00\x00\xfe\xff"):
		return "", invalid("%s is UTF-32 text; save it as UTF-8", name)
	case strings.HasPrefix(text, "\x7fELF"), strings.HasPrefix(text, "\x50\xed\x55\xba"):
		return "", invalid("%s is compiled already; pass it to GPU.LoadModule", name)
	case strings.HasPrefix(text, "\xff\xfe"), len(text) >= 4 && text[0] != 0 && text[1] == 0 && text[2] != 0 && text[3] == 0:
		order = binary.LittleEndian
	case strings.HasPrefix(text, "\xfe\xff"), len(text) >= 4 && text[0] == 0 && text[1] != 0 && text[2] == 0 && text[3] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		if len(text)%2 != 0 {
			return "", invalid("%s starts as UTF-16 text, and has an odd length; save it again, as UTF-8", name)
		}
		data, units := []byte(text), make([]uint16, len(text)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	// Files that were joined keep their marks. A C string ends in NUL, a DOS file in Ctrl-Z.
	text = strings.TrimRight(lineEnds.Replace(text), "\x00\x1a")
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", invalid("%s has a NUL byte on line %d, where the compiler would stop reading; remove it", name, 1+strings.Count(text[:i], "\n"))
	}
	if i := strings.Index(text, "\x1b["); i >= 0 && strings.Count(text[strings.LastIndexByte(text[:i], '\n')+1:i], `"`)%2 == 0 {
		return "", invalid("%s has a terminal's colour code on line %d; copy the file itself, not its display", name, 1+strings.Count(text[:i], "\n"))
	}
	return text, nil
}

// checkSource refuses text that is plainly something else than CUDA C++.
func checkSource(text string) error {
	text = strings.TrimSpace(text)
	switch ext := strings.ToLower(filepath.Ext(text)); {
	case text == "":
		return invalid("the source is empty; check that the file was read or embedded")
	case (ext == ".cu" || ext == ".cuh" || ext == ".cpp") && !strings.ContainsAny(text, "\n;{#"):
		return invalid("the source is a file path, %q, not a file's content; read the file with os.ReadFile or go:embed", text)
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, ".version ") {
			return invalid("the source is PTX; pass it to GPU.LoadModule")
		} else if line != "" && !strings.HasPrefix(line, "//") {
			break
		}
	}
	return nil
}
