package image

import "bytes"

type tokenKind uint8

const (
	tokenEnd       tokenKind = iota
	tokenDirective           // .entry, .u64
	tokenName
	tokenNumber
	tokenString
	tokenOther // any other single byte
)

type token struct {
	kind tokenKind
	text []byte
	pos  int
}

func (t token) is(text string) bool { return string(t.text) == text }

// lexer splits PTX into tokens. It also rewrites, in place, the bytes that
// editors and file paths bring in and that the assembler refuses.
type lexer struct {
	src []byte
	pos int

	unclosed   string // what the text ended inside, if anything
	unclosedAt int
}

func (l *lexer) next() token {
	l.skipSpace()
	start := l.pos
	if start == len(l.src) {
		return token{pos: start}
	}
	c := l.src[start]
	l.pos++
	kind := tokenOther
	switch {
	case c == '"':
		// PTX has no escapes: a Windows path may end in a backslash.
		kind = tokenString
		l.skipPast(`"`, "string", start)
	case c == '.':
		kind = tokenDirective
		l.skipWord()
	case isDigit(c):
		kind = tokenNumber
		l.skipWord()
		if l.pos+1 < len(l.src) && l.src[l.pos] == '.' && isDigit(l.src[l.pos+1]) {
			l.pos++
			l.skipWord()
		}
	case isWord(c) || c == '%':
		kind = tokenName
		l.skipWord()
	}
	return token{kind, l.src[start:l.pos], start}
}

func (l *lexer) skipWord() {
	for l.pos < len(l.src) && isWord(l.src[l.pos]) {
		l.pos++
	}
}

func (l *lexer) skipSpace() {
	for l.pos < len(l.src) {
		rest := l.src[l.pos:]
		switch c := rest[0]; {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f' || c == ctrlZ:
			l.pos++
		case c == '/' && hasPrefix(rest, "//"), c == '#' && isLineMarker(rest):
			l.skipPast("\n", "", l.pos)
		case c == '/' && hasPrefix(rest, "/*"):
			l.pos += 2
			l.skipPast("*/", "comment", l.pos-2)
		case c > 0x7f || c == '\v':
			n := oddSpace(rest)
			if n == 0 {
				return
			}
			copy(rest[:n], "   ")
			l.pos += n
		default:
			return
		}
	}
}

// skipPast moves past the next end, and makes the text before it ASCII: the
// assembler refuses other bytes even in the path of a .file directive.
func (l *lexer) skipPast(end, what string, start int) {
	rest := l.src[l.pos:]
	if n := bytes.Index(rest, []byte(end)); n >= 0 {
		rest = rest[:n+len(end)]
	} else if what != "" {
		l.unclosed, l.unclosedAt = what, start
	}
	for i, c := range rest {
		if c > 0x7f {
			rest[i] = '?'
		}
	}
	l.pos += len(rest)
}

// line returns the number, from 1, of the line that holds pos.
func (l *lexer) line(pos int) int { return 1 + bytes.Count(l.src[:pos], []byte("\n")) }

const (
	utf8BOM = "\xef\xbb\xbf"
	ctrlZ   = 0x1a // DOS's end-of-file mark, which the assembler skips
)

// oddSpace returns the length of the blank at the start of b that the assembler
// would refuse, or 0. Such blanks come from web pages and from joined files.
func oddSpace(b []byte) int {
	for _, space := range [...]string{"\v", "\u00a0", "\u200b", utf8BOM} {
		if hasPrefix(b, space) {
			return len(space)
		}
	}
	return 0
}

// isLineMarker reports whether b starts with `# 12` or `#line`, which the C
// preprocessor leaves behind and the assembler accepts.
func isLineMarker(b []byte) bool {
	b = bytes.TrimLeft(b[1:], " \t")
	return hasPrefix(b, "line") || len(b) > 0 && isDigit(b[0])
}

// trimText drops a byte-order mark and trailing NULs.
func trimText(b []byte) []byte {
	return bytes.TrimRight(bytes.TrimPrefix(b, []byte(utf8BOM)), "\x00")
}

// mendLineEnds turns each lone CR into LF, so that it ends a comment and counts
// as a line in the driver's log.
func mendLineEnds(b []byte) {
	for {
		i := bytes.IndexByte(b, '\r')
		if i < 0 {
			return
		}
		if !hasPrefix(b[i:], "\r\n") {
			b[i] = '\n'
		}
		b = b[i+1:]
	}
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || isDigit(c) || c == '_' || c == '$'
}
