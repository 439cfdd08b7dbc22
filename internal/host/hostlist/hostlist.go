// Package hostlist reads and writes lists of hosts as Slurm, clush and pdsh do, such as gpu[001-064,070].
package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const (
	// MaxHosts bounds a list.
	MaxHosts = 100_000
	maxName  = 320
)

var errTooMany = fmt.Errorf("it has more than %d hosts", MaxHosts)

// IsName reports whether a name is safe as a program's argument, also where that is given to a shell.
func IsName(name string) bool {
	isOdd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:@/%", r)
	}
	return name != "" && len(name) <= maxName && !strings.ContainsAny(name[:1], "-@") && !strings.ContainsFunc(name, isOdd)
}

// Expand returns each host once. Commas or white space part the items.
func Expand(list string) (hosts []string, err error) {
	inside, seen, named := false, map[string]bool{}, 0
	items := strings.FieldsFunc(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return !inside && (r == ',' || unicode.IsSpace(r))
	})
	for _, item := range items {
		names, err := expandItem(item)
		if err != nil {
			return nil, fmt.Errorf("%.64q: %w", item, err)
		}
		if named += len(names); named > MaxHosts {
			return nil, errTooMany
		}
		for _, name := range names {
			if !seen[name] {
				seen[name], hosts = true, append(hosts, name)
			}
		}
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%.64q names no host", list)
	}
	return hosts, nil
}

func expandItem(item string) ([]string, error) {
	if strings.HasPrefix(item, "@") {
		return nil, fmt.Errorf(`is a group; write -hosts "$(nodeset -f %.64s)"`, item)
	}
	names := []string{""}
	for rest := item; rest != ""; {
		plain, after, opens := strings.Cut(rest, "[")
		ranges, after, closes := strings.Cut(after, "]")
		numbers := []string{""}
		if opens {
			var err error
			if numbers, err = expandRanges(ranges); err != nil {
				return nil, err
			}
		}
		if len(names)*len(numbers) > MaxHosts {
			return nil, errTooMany
		}
		var longer []string
		for _, name := range names {
			for _, number := range numbers {
				if longer = append(longer, name+plain+number); opens != closes || !IsName(longer[len(longer)-1]) {
					return nil, errors.New("is not a host's name, or a list such as gpu[001-064]")
				}
			}
		}
		names, rest = longer, after
	}
	return names, nil
}

func expandRanges(ranges string) (numbers []string, err error) {
	for r := range strings.SplitSeq(ranges, ",") {
		low, high, isRange := strings.Cut(strings.TrimSpace(r), "-")
		if !isRange {
			high = low
		}
		first, lowErr := strconv.ParseUint(low, 10, 32)
		last, highErr := strconv.ParseUint(high, 10, 32)
		switch {
		case lowErr != nil || highErr != nil || first > last || len(low) > maxDigits:
			return nil, fmt.Errorf("%.32q is not a range such as 001-064", r)
		case uint64(len(numbers))+last-first >= MaxHosts:
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return numbers, nil
}

const maxDigits = 9

// Fold is the reverse of Expand.
func Fold(hosts []string) string {
	type run struct {
		first, last string
		next        int
	}
	type stem struct{ before, after string }
	var stems []stem
	runs := map[stem][]run{}
	for _, host := range slices.Compact(slices.SortedFunc(slices.Values(hosts), compare)) {
		before, digits, after := cutNumber(host)
		s := stem{before, after}
		if digits == "" {
			s = stem{before: host, after: "\x00"}
		}
		n, _ := strconv.Atoi(digits)
		if known := runs[s]; known == nil {
			stems = append(stems, s)
		} else if r := &known[len(known)-1]; digits == fmt.Sprintf("%0*d", len(r.first), r.next) {
			r.last, r.next = digits, n+1
			continue
		}
		runs[s] = append(runs[s], run{digits, digits, n + 1})
	}
	var items []string
	for _, s := range stems {
		var ranges []string
		for _, r := range runs[s] {
			ranges = append(ranges, strings.Join(slices.Compact([]string{r.first, r.last}), "-"))
		}
		numbers := strings.Join(ranges, ",")
		if strings.ContainsAny(numbers, ",-") {
			numbers = "[" + numbers + "]"
		}
		items = append(items, s.before+numbers+strings.TrimSuffix(s.after, "\x00"))
	}
	return strings.Join(items, ",")
}

func compare(a, b string) int {
	if order := text.CompareNames(a, b); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// cutNumber cuts a name around its last number.
func cutNumber(host string) (before, digits, after string) {
	const numerals = "0123456789"
	end := strings.LastIndexAny(host, numerals) + 1
	start := max(len(strings.TrimRight(host[:end], numerals)), end-maxDigits)
	return host[:start], host[start:end], host[end:]
}
