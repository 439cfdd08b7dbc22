// Package process finds out from /proc whose a thread is: its process, user, job and pod, and
// what it has pinned.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// podLogs holds a directory <namespace>_<pod>_<uid> for each of the kubelet's pods.
const podLogs = "/var/log/pods"

var errForeignProc = &node.Gap{
	Code:   node.CodeOtherPidns,
	What:   "host_proc belongs to another pid namespace, whose numbers mean other processes, so owners are unknown",
	Remedy: "run in the host's pid namespace",
}

// Process is what is known of a process. What does not apply is empty.
type Process struct {
	PID      uint32
	UID      uint32
	Comm     string
	Username string
	Workload
	PodName, PodNamespace string
	Memory                Memory
}

// Tenant is the same for the processes of one job, pod or container, and else for those of one user.
func (p Process) Tenant() string {
	return cmp.Or(p.Job, p.PodUID, p.Container, fmt.Sprint("uid ", p.UID))
}

// Tags are what owner_tags chooses from.
var Tags = []string{
	"comm", "job_id", "step_id", "pod_name", "pod_namespace", "container_id", "username", "pid", "cgroup",
}

// Tag returns the value of one of [Tags].
func (p Process) Tag(key string) string {
	switch key {
	case "comm":
		return p.Comm
	case "job_id":
		return p.Job
	case "step_id":
		return p.Step
	case "pod_name":
		return p.PodName
	case "pod_namespace":
		return p.PodNamespace
	case "container_id":
		return p.Container
	case "username":
		return p.Username
	case "cgroup":
		return p.Cgroup
	case "pid":
		if p.PID != 0 {
			return strconv.FormatUint(uint64(p.PID), 10)
		}
	}
	return ""
}

// Table looks up processes at one moment. Make a new one for the next.
type Table struct {
	host                          kernel.Host
	wantCgroup, wantPod, wantUser bool

	checked bool
	foreign bool
	denied  error
	pods    []kernel.Entry // nil until needed
	users   map[uint32]string
	memory  map[uint32]Memory // by pid, and nil unless it is wanted
}

// NewTable returns a table that reads only what the given owner tags need.
func NewTable(host kernel.Host, tags []string) *Table {
	wants := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(tags, key) })
	}
	t := &Table{
		host: host, wantPod: wants("pod_name", "pod_namespace"), wantUser: wants("username"), users: map[uint32]string{},
	}
	t.wantCgroup = t.wantPod || wants("job_id", "step_id", "container_id", "cgroup")
	return t
}

// WithWorkloads has the table fill in each process's Workload, whatever the tags need.
func (t *Table) WithWorkloads() *Table {
	t.wantCgroup = true
	return t
}

// WithMemory has the table fill in each process's Memory, which takes up to two more files.
func (t *Table) WithMemory() *Table {
	t.memory = map[uint32]Memory{}
	return t
}

// ByThread returns a thread's process, unless it has ended or is hidden from us.
func (t *Table) ByThread(tid uint32) (p Process, ok bool) {
	if t.isForeign() {
		return p, false
	}
	thread := fmt.Sprint("/proc/", tid)
	status, err := t.host.ReadFile(thread + "/status")
	if errors.Is(err, fs.ErrPermission) {
		t.denied = &node.Gap{
			Code:   node.CodeDenied,
			What:   "other users' processes are hidden, so their owners are unknown",
			Remedy: "run as root or in the group of /proc's gid= option; a systemd unit needs ProtectProc=default",
			Err:    err,
		}
	}
	p.PID, ok = statusNumber(status, "Tgid")
	if !ok {
		return p, false
	}
	comm, err := t.host.ReadFile(fmt.Sprint("/proc/", p.PID, "/comm"))
	if err != nil {
		return p, false
	}
	p.Comm = strings.TrimSuffix(string(comm), "\n")
	if p.UID, ok = statusNumber(status, "Uid"); ok && t.wantUser {
		p.Username = t.username(p.UID)
	}
	if t.wantCgroup {
		// The thread's own, since a main thread that has ended is in none.
		cgroups, err := t.host.ReadFile(thread + "/cgroup")
		if err != nil {
			return p, false
		}
		p.Workload = ParseCgroups(string(cgroups))
	}
	if t.wantPod && p.PodUID != "" {
		p.PodNamespace, p.PodName = t.podNames(p.PodUID)
	}
	if _, read := t.memory[p.PID]; !read && t.memory != nil {
		t.memory[p.PID] = readMemory(t.host, thread, status)
	}
	p.Memory = t.memory[p.PID]
	return p, true
}

// Blind returns why some threads could not be looked up, if that is not just because they ended.
func (t *Table) Blind() error {
	if t.foreign {
		return errForeignProc
	}
	return t.denied
}

// isForeign reports whether /proc numbers processes otherwise than netlink does for us. NSpid
// lists our pid in each namespace from that of /proc down to our own.
func (t *Table) isForeign() bool {
	if !t.checked {
		status, _ := t.host.ReadFile("/proc/self/status")
		t.checked, t.foreign = true, len(statusValues(status, "NSpid")) > 1
	}
	return t.foreign
}

func (t *Table) username(uid uint32) string {
	if t.users[uid] == "" {
		name, _ := t.host.UserName(uid)
		t.users[uid] = cmp.Or(name, strconv.FormatUint(uint64(uid), 10))
	}
	return t.users[uid]
}

// podNames gives the uid for a name if the kubelet's log directories do not tell.
func (t *Table) podNames(uid string) (namespace, name string) {
	if t.pods == nil {
		entries, _ := t.host.ReadDir(podLogs)
		t.pods = append([]kernel.Entry{}, entries...)
	}
	for _, e := range t.pods {
		if names, ok := strings.CutSuffix(e.Name, "_"+uid); ok {
			if namespace, name, ok := strings.Cut(names, "_"); ok {
				return namespace, name
			}
		}
	}
	return "", uid
}

// statusValues can go by lines, since the kernel escapes a newline in the process's name.
func statusValues(status []byte, key string) []string {
	for line := range strings.Lines(string(status)) {
		if values, ok := strings.CutPrefix(line, key+":"); ok {
			return strings.Fields(values)
		}
	}
	return nil
}

func statusNumber(status []byte, key string) (uint32, bool) {
	values := statusValues(status, key)
	if len(values) == 0 {
		return 0, false
	}
	n, err := strconv.ParseUint(values[0], 10, 32)
	return uint32(n), err == nil
}
