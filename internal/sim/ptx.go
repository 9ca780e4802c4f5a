package sim

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// ptxText finds the few facts in PTX that a launch depends on and package image
// does not report. It reads declarations, never instructions.
type ptxText string

var (
	ptxComment = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`)
	ptxEntry   = regexp.MustCompile(`\.entry\s+([\w$%]+)`)
	ptxShared  = regexp.MustCompile(`\.shared\s+(?:\.align\s+\d+\s+)?(?:\.v(\d)\s+)?\.[a-z]+(\d+)\s+([\w$%]+)((?:\s*\[\s*\d+\s*\])*)\s*;`)
	ptxBounds  = regexp.MustCompile(`\.(maxntid|reqntid|reqnctapercluster)\s+(\d+(?:\s*,\s*\d+){0,2})`)
	ptxValue   = regexp.MustCompile(`\.([a-z]+)(\d+)\s+([\w$%]+)(?:\s*\[\s*\d*\s*\])*\s*=([^;]*);`)
	ptxNumber  = regexp.MustCompile(`\d+`)
)

func newPTXText(data []byte) ptxText { return ptxText(ptxComment.ReplaceAll(data, nil)) }

// traits are what a kernel's source fixes.
type traits struct {
	staticShared int
	maxThreads   int    // 0 if it does not say
	block        [3]int // zero unless required
	cluster      [3]int
}

func dimensions(text string) (dims [3]int, product int) {
	dims, product = [3]int{1, 1, 1}, 1
	for i, field := range ptxNumber.FindAllString(text, -1) {
		n, _ := strconv.Atoi(field) // digits; too many give the largest int
		if i < len(dims) {
			dims[i] = n
		}
		product = int(min(int64(product)*int64(min(n, math.MaxInt32)), math.MaxInt32))
	}
	return dims, product
}

func (p ptxText) traits() map[string]traits {
	text := string(p)
	all := map[string]traits{}
	outside := text // where shared variables that several kernels may use are
	entries := ptxEntry.FindAllStringSubmatchIndex(text, -1)
	if len(entries) > 0 {
		outside = text[:entries[0][0]]
	}
	common := ptxShared.FindAllStringSubmatch(outside, -1)
	for i, at := range entries {
		end := len(text)
		if i+1 < len(entries) {
			end = entries[i+1][0]
		}
		head, body, _ := strings.Cut(text[at[1]:end], "{")
		var t traits
		for _, m := range ptxBounds.FindAllStringSubmatch(head, -1) {
			dims, product := dimensions(m[2])
			switch m[1] {
			case "maxntid":
				t.maxThreads = product
			case "reqntid":
				t.block, t.maxThreads = dims, product
			default:
				t.cluster = dims
			}
		}
		for _, m := range append(ptxShared.FindAllStringSubmatch(body, -1), common...) {
			if strings.Contains(body, m[3]) {
				_, lanesBits := dimensions(m[1] + " " + m[2])
				_, count := dimensions(m[4])
				t.staticShared += lanesBits / 8 * count
			}
		}
		all[text[at[2]:at[3]]] = t
	}
	return all
}

// initialValues maps each initialised global to its first bytes, or to nil if
// the initialiser is more than a flat list of numbers.
func (p ptxText) initialValues() map[string][]byte {
	values := map[string][]byte{}
	for _, m := range ptxValue.FindAllStringSubmatch(string(p), -1) {
		bits, _ := strconv.Atoi(m[2])
		var data []byte
		for field := range strings.SplitSeq(strings.Trim(m[4], " \t\r\n{}"), ",") {
			word, ok := parseConstant(strings.TrimSpace(field), m[1] == "f", bits)
			if !ok || bits > 64 {
				data = nil
				break
			}
			data = append(data, binary.LittleEndian.AppendUint64(nil, word)[:bits/8]...)
		}
		values[m[3]] = data
	}
	return values
}

func parseConstant(s string, isFloat bool, bits int) (word uint64, ok bool) {
	s = strings.ToLower(s)
	if strings.HasPrefix(s, "0f") && bits == 32 || strings.HasPrefix(s, "0d") && bits == 64 {
		word, err := strconv.ParseUint(s[2:], 16, 64)
		return word, err == nil
	}
	if isFloat {
		f, err := strconv.ParseFloat(s, 64)
		if bits == 32 {
			return uint64(math.Float32bits(float32(f))), err == nil
		}
		return math.Float64bits(f), err == nil && bits == 64
	}
	if n, err := strconv.ParseInt(s, 0, 64); err == nil {
		return uint64(n), true
	}
	word, err := strconv.ParseUint(strings.TrimSuffix(s, "u"), 0, 64)
	return word, err == nil
}
