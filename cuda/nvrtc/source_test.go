package nvrtc

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/purecuda/purecuda/cuda"
)

func encode16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestDecodeUndoesHowAFileWasSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := "//" + rapid.StringOf(rapid.RuneFrom([]rune("a \t\n\\é日😀"))).Draw(t, "text")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") +
			strings.ReplaceAll(want, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\r\r\n"}).Draw(t, "line end")) +
			rapid.SampledFrom([]string{"", "\x00", "\x1a"}).Draw(t, "end")
		for _, saved := range []string{text, encode16(text, binary.LittleEndian), encode16(text, binary.BigEndian)} {
			got, err := decode("f", saved)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func TestMistakesNeedNoLibrary(t *testing.T) {
	const ok = "__global__ void k() {}"
	for _, c := range []struct {
		source  string
		options Options
		want    string
	}{
		{" \n", Options{}, "the source is empty"},
		{"kernels/add.cu", Options{}, "a file path"},
		{"// by nvcc\n\n.version 8.0\n", Options{}, "is PTX"},
		{"\x7fELF\x02", Options{}, "compiled already"},
		{"int a;\r\nint\x00 b;", Options{}, "NUL byte on line 2"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", Options{}, "UTF-32"},
		{"\n\x1b[32mint\x1b[0m a;", Options{}, "colour code on line 2"},
		{"\xff\xfea\x00b", Options{}, "odd length"},
		{ok, Options{Headers: map[string]string{"a.h": "int\x00a;"}}, "header a.h has a NUL byte"},
		{ok, Options{Flags: []string{"-DA\x00"}}, "NUL"},
		{ok, Options{Flags: []string{" "}}, "not empty"},
		{ok, Options{Names: []string{"k\n"}}, "one line"},
		{ok, Options{Flags: []string{"-arch=sm_90"}}, "set Options.Arch"},
		{ok, Options{Arch: "9.0"}, `like "sm_90"`},
	} {
		_, err := Compile(c.source, c.options)
		assert.ErrorIs(t, err, cuda.ErrInvalid, c.want)
		assert.ErrorContains(t, err, c.want)
	}
	_, err := Load(nil, ok, Options{})
	assert.ErrorIs(t, err, cuda.ErrInvalid)
	var m *Module
	_, err = m.Kernel("k")
	assert.ErrorIs(t, err, cuda.ErrInvalid)
	assert.NoError(t, m.Close())
}

func TestErrorFromAWindowsLog(t *testing.T) {
	log := "a.cu(1): warning #177-D: unused\r\n  puts(\"x(9): error: no\");\r\n" +
		"C:\\Program Files (x86)\\b.h(12): error: first\r\na.cu(3): error #20-D: second\r\n"
	e := newError(log, assert.AnError)
	assert.EqualError(t, e, `C:\Program Files (x86)\b.h:12: first (and 1 more in the log)`)
	assert.Equal(t, log, e.Log)
}
