package config

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const cleanText = "# café\n[global_tags]\nsite = \"Zürich 🏔\"\nnote = \"\"\"\none\ntwo \\\n  three\"\"\"\n"

func TestMarksAndCRLFChangeNothing(t *testing.T) {
	crlf := strings.ReplaceAll(cleanText, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":             cleanText,
		"CRLF":              crlf,
		"LF and CRLF":       strings.Replace(cleanText, "\n", "\r\n", 2),
		"UTF-8 with a mark": "\ufeff" + crlf,
		"UTF-16LE":          encodeUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":          encodeUTF16("\ufeff"+cleanText, binary.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, map[string]string{"site": "Zürich 🏔", "note": "one\ntwo three"}, mustLoad(t, text).GlobalTags)
		})
	}
}

func TestOtherEncodingsAreRefusedWithTheCause(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"UTF-16LE without a mark": {encodeUTF16(cleanText, binary.LittleEndian), "line 1: .*UTF-16 without a byte order mark"},
		"UTF-16BE without a mark": {encodeUTF16(cleanText, binary.BigEndian), "line 1: .*UTF-16 without a byte order mark"},
		"UTF-32":                  {"\xff\xfe\x00\x00#\x00\x00\x00", "line 1: .*UTF-32"},
		"Latin-1 in a comment":    {"[agent]\n# caf\xe9\n", "line 2: .*Latin-1"},
		"Latin-1 after a mark":    {"\ufeff[global_tags]\nsite = 'Z\xfcrich'\n", "line 2: .*Latin-1"},
		"CR":                      {strings.ReplaceAll(cleanText, "\n", "\r"), "line 1: .*bare carriage return"},
		"CR CR LF":                {"[agent]\n\r\r\n", "line 2: .*bare carriage return"},
		"joined before a table":   {"\ufeff[agent]\n\ufeff[global_tags]\n", "line 2: .*byte order mark"},
		"joined before a comment": {"[agent]\n\n\ufeff" + cleanText, "line 3: .*byte order mark"},
		"joined before a newline": {"[agent]\n\ufeff\n[global_tags]\n", "line 2: .*byte order mark"},
		"joined after an output":  {"[[outputs.file]]\nfiles = ['stdout']\n\ufeff[agent]\n", "line 3: .*byte order mark"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, test.text)
			if assert.Error(t, err) {
				assert.Regexp(t, `my\.toml: `+test.want, err.Error())
			}
		})
	}
}
