// Package boot tells which boot a host is in, and how long it has been up.
package boot

import (
	"fmt"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Read returns the kernel's name for this boot, and a clock that is the same in every process and never steps.
func Read(host kernel.Host) (id string, age time.Duration, err error) {
	const idFile, ageFile = "/proc/sys/kernel/random/boot_id", "/proc/uptime"
	name, err := host.ReadFile(idFile)
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w", idFile, err)
	}
	times, err := host.ReadFile(ageFile)
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w", ageFile, err)
	}
	seconds, _, _ := strings.Cut(string(times), " ")
	if age, err = time.ParseDuration(seconds + "s"); err != nil {
		return "", 0, fmt.Errorf("%s: %w", ageFile, err)
	}
	return strings.TrimSpace(string(name)), age, nil
}
