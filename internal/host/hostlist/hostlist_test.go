package hostlist_test

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/hostlist"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

func TestListsAgreeWithClusterShell(t *testing.T) {
	const list = "gpu[008-011,100],n[8-11],r[1-2]n[01-02].ib,login,10.0.0.[1-3],gpu009,x[099-101]"
	nodeset := func(args ...string) []string {
		out, err := exec.Command(testenv.Need(t, "nodeset"), args...).Output()
		require.NoError(t, err)
		return strings.Fields(string(out))
	}
	hosts, err := hostlist.Expand(list)
	require.NoError(t, err)
	assert.ElementsMatch(t, nodeset("-e", list), hosts)

	rand.New(rand.NewPCG(1, 2)).Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	folded := hostlist.Fold(hosts)
	assert.Contains(t, folded, "gpu[008-011,100]")
	assert.ElementsMatch(t, hosts, nodeset("-e", folded))
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	hosts, err := hostlist.Expand(" a, b\r\nroot@c pod/d,fd00::1,e[1, 2],\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "root@c", "pod/d", "fd00::1", "e1", "e2"}, hosts)

	for list, cause := range map[string]string{
		"": "names no host", "@gpu": "nodeset -f @gpu", "-oProxyCommand=x": "not a host", "a;b": "not a host", "$(x)": "not a host",
		"gpu[1-": "not a range", "gpu[1": "not a host", "gpu1]": "not a host", "gpu[9-1]": "not a range",
		"n[1-4000000000]": "more than 100000", "a[1-999]b[1-999]": "more than 100000",
	} {
		_, err := hostlist.Expand(list)
		assert.ErrorContains(t, err, cause, list)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("gpu[008-011,100],r[1-2]n[9-10].ib,login 007 7")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := hostlist.Expand(list)
		if err != nil || len(hosts) > 1000 {
			return
		}
		for _, host := range hosts {
			require.Regexp(t, `^[\w.:/%][\w.:/%@-]*$`, host)
		}
		again, err := hostlist.Expand(hostlist.Fold(hosts))
		require.NoError(t, err)
		require.ElementsMatch(t, hosts, again)
	})
}
