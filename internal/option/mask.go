package option

import (
	"fmt"
	"regexp"
	"strings"
)

// word is a part of a name as people write them: urls, Interval, v2 or K8S.
var word = regexp.MustCompile(`^([A-Z]?[a-z]*\d{0,3}[a-z]*|[A-Z]*\d{0,3}[A-Z]*)$`)

// Mask is for a name that stands where a piece of a credential could. It returns one that is made
// of words as it is, and of any other only enough to find it by.
func Mask(name string) string {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' || r == '-' }) {
		if !word.MatchString(part) {
			return fmt.Sprintf("%.3s...", name)
		}
	}
	return name
}
