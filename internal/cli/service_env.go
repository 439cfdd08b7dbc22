package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/cli/envfile"
	"github.com/rdmastat/rdmastat/internal/store"
)

// What the packaged unit names.
const (
	serviceConfigDir = "/etc/rdmastat"
	serviceConfig    = serviceConfigDir + "/rdmastat.toml"
	serviceEnvFile   = "/etc/default/rdmastat"
)

func isServiceConfig(config string) bool {
	// Configuration management links files in both directions.
	path, err := filepath.Abs(config)
	given, _ := os.Stat(path)
	service, _ := os.Stat(serviceConfig)
	return err == nil && config != "" && (filepath.Dir(path) == serviceConfigDir || os.SameFile(given, service))
}

// borrowServiceEnv gives a command that is run by hand on the service's configuration the variables
// that the service has, and says so. Those that are set already stay.
func borrowServiceEnv(config string) {
	if !isServiceConfig(config) {
		return
	}
	variables, err := envfile.Read(serviceEnvFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrPermission):
		note("the service's variables are in %s, which this user cannot read; use sudo, or set them", serviceEnvFile)
	case err != nil:
		note("the service's variables were not read: %v", err)
	default:
		note("the service's variables are in %s; taken from there: %s", serviceEnvFile, setMissing(variables))
	}
	setMissing(map[string]string{"STATE_DIRECTORY": store.SystemDirectory})
}

// setMissing returns the names that it has set.
func setMissing(variables map[string]string) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if _, set := os.LookupEnv(name); !set && os.Setenv(name, variables[name]) == nil {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}

// takeEnvOf replaces this process's variables with those of another.
func takeEnvOf(pid string) error {
	content, err := os.ReadFile(filepath.Join("/proc", pid, "environ"))
	if err != nil {
		return err
	}
	os.Clearenv()
	for entry := range strings.SplitSeq(string(content), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // it refuses only what is no variable
	}
	// In a sandbox, systemd 252 mounts those of LoadCredential for the main process and not for ExecReload.
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		return os.Setenv("CREDENTIALS_DIRECTORY", filepath.Join("/proc", pid, "root", dir))
	}
	return nil
}

func note(format string, args ...any) { fail(exitOK, fmt.Errorf(format, args...)) }
