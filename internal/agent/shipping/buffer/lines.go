package buffer

import "bytes"

// Count returns the number of points in line protocol.
func Count(lines []byte) int { return bytes.Count(lines, []byte{'\n'}) }

// Cut splits line protocol after n points, or at its end if it has fewer.
func Cut(lines []byte, n int) (head, tail []byte) {
	end := 0
	for ; n > 0 && end < len(lines); n-- {
		end += bytes.IndexByte(lines[end:], '\n') + 1
	}
	return lines[:end], lines[end:]
}
