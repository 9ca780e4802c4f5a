package image_test

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/purecuda/purecuda/internal/image"
)

// TestMain makes the property tests repeatable. -rapid.seed=0 picks a random seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "20", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var blanks = rapid.SampledFrom([]string{" ", "\t", "\n", "\r\n", "\r", " /* .entry x( { é */ ", " // } \" ü\n"})

// drawKernel returns a random kernel, and its PTX with random blanks and comments.
func drawKernel(t *rapid.T, name string) (image.Kernel, string) {
	k := image.Kernel{Name: name, HasParams: true}
	words := []string{".visible", ".entry", name, "("}
	end := 0
	for i := range rapid.IntRange(0, 12).Draw(t, "count") {
		if i > 0 {
			words = append(words, ",")
		}
		p := rapid.SampledFrom([]image.Param{
			{Type: ".u8", Kind: image.Int, Size: 1}, {Type: ".s16", Kind: image.Int, Size: 2}, {Type: ".u64", Kind: image.Int, Size: 8},
			{Type: ".f16", Kind: image.Float, Size: 2}, {Type: ".f32", Kind: image.Float, Size: 4}, {Type: ".f64", Kind: image.Float, Size: 8},
			{Type: ".b32", Size: 4}, {Type: ".b128", Size: 16}, {Type: ".u64", Kind: image.Pointer, Size: 8},
			{Type: ".b8", Kind: image.Bytes, Size: 1}, {Type: ".u32", Kind: image.Bytes, Size: 4},
		}).Draw(t, "type")
		p.Name, p.Align = fmt.Sprintf("%s_param_%d", name, i), p.Size
		align := 1 << rapid.IntRange(0, 4).Draw(t, "align")
		switch p.Kind {
		case image.Pointer:
			words = append(words, ".param", p.Type, ".ptr", ".global", ".align", fmt.Sprint(align), p.Name)
		case image.Bytes:
			n := rapid.IntRange(1, 40).Draw(t, "length")
			words = append(words, ".param", ".align", fmt.Sprint(align), p.Type, p.Name, "[", fmt.Sprint(n), "]")
			p.Type, p.Size, p.Align = fmt.Sprintf("%s[%d]", p.Type, n), p.Size*n, max(align, p.Size)
		default:
			words = append(words, ".param", p.Type, p.Name)
		}
		for p.Offset = end; p.Offset%p.Align != 0; {
			p.Offset++
		}
		end = p.Offset + p.Size
		k.Params = append(k.Params, p)
	}
	var text strings.Builder
	for _, word := range append(words, ")", "{", "ret;") {
		text.WriteString(word + blanks.Draw(t, "blank"))
	}
	return k, text.String() + "}"
}

func TestSignatureSurvivesEveryFormat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k, text := drawKernel(t, "saxpy")
		cubin := buildCubin(k.Params)
		require.Equal(t, []image.Kernel{k}, parse(t, header+text).Kernels)
		require.Equal(t, layout(k.Params), parse(t, cubin).Kernels[0].Params)
		require.Equal(t, []image.Kernel{k}, parse(t, buildFatbin(cubinEntry(cubin), ptxEntry(header+text))).Kernels)

		_, err := image.Parse([]byte(header + text[:rapid.IntRange(1, len(text)-1).Draw(t, "cut")]))
		require.ErrorContains(t, err, "truncated")
	})
}

// checkAnyInput asserts that data gives a sound image, or an error that is fit to print.
func checkAnyInput(t require.TestingT, data []byte) {
	before := string(data)
	img, err := image.Parse(data)
	require.Equal(t, before, string(data))
	if err != nil {
		require.Nil(t, img)
		require.Less(t, len(err.Error()), 600)
		require.NotRegexp(t, `[[:cntrl:]]`, err.Error())
		return
	}
	checkImage(t, img)
	if img.Format != image.Cubin {
		return
	}
	// The standard library's reader is the second opinion on what lies inside the file.
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return
	}
	inside := func(offset, size uint64) {
		require.True(t, size == 0 || offset <= uint64(len(data)) && size <= uint64(len(data))-offset, "%d bytes at %d", size, offset)
	}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NULL && s.Type != elf.SHT_NOBITS && s.Type <= elf.SHT_LOPROC {
			inside(s.Offset, s.FileSize)
		}
	}
	for _, p := range f.Progs {
		inside(p.Off, p.Filesz)
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	for name, sample := range map[string][]byte{"PTX": []byte(samplePTX), "cubin": sampleCubin(), "fatbin": sampleFatbin()} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			data := bytes.Clone(sample)
			for range rapid.IntRange(1, 4).Draw(t, "changes") {
				copy(data[rapid.IntRange(0, len(data)-1).Draw(t, "at"):], rapid.SliceOfN(rapid.Byte(), 1, 8).Draw(t, "bytes"))
			}
			checkAnyInput(t, data)
		}))
	}
}

func FuzzPTX(f *testing.F) {
	for _, text := range savedForms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyInput(t, data) })
}

func FuzzCubin(f *testing.F) {
	f.Add(sampleCubin())
	f.Add(buildCubin(nil))
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyInput(t, data) })
}

func FuzzFatbin(f *testing.F) {
	f.Add(sampleFatbin())
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyInput(t, data) })
}

func FuzzDemangle(f *testing.F) {
	f.Add("_Z5saxpyfPfS_i")
	f.Add("_ZN2nsL4fillB3tagIfEEvPT_")
	f.Fuzz(func(t *testing.T, name string) { require.Contains(t, name, image.Demangle(name)) })
}
