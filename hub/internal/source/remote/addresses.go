package remote

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pennant.dev/pennant/hub/internal/source/fault"
)

var (
	// localRanges lead to the hub's own pod or node, or to a cloud's metadata service.
	localRanges = prefixes(
		"0.0.0.0/8", "127.0.0.0/8", "::/128", "::1/128", // this host
		"169.254.0.0/16", "fe80::/10", // link-local
		"224.0.0.0/4", "255.255.255.255/32", "ff00::/8", // multicast and broadcast
		// Metadata services that are not link-local: those of Alibaba, Azure, Oracle, AWS and Google.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128",
	)
	// privateRanges are not routed on the internet. Clusters use many of them for pods and Services.
	privateRanges = prefixes(
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15", "192.0.0.0/24", "240.0.0.0/4",
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", // for documentation
		"34.118.224.0/20",              // GKE's Services
		"::/3", "4000::/2", "8000::/1", // all of IPv6 outside global unicast
		"2001::/32", // Teredo tunnels
	)

	nat64        = netip.MustParsePrefix("64:ff9b::/96")
	v4Compatible = netip.MustParsePrefix("::/96")
	sixToFour    = netip.MustParsePrefix("2002::/16")
)

// AddressPolicy says which addresses the hub may connect to for an App. It is comparable. The zero value allows all.
type AddressPolicy struct {
	restricted bool
	// privateSources are the allowed host names, addresses and CIDR ranges, sorted and separated by spaces.
	privateSources string
}

// TeamPolicy allows public addresses, and the private ones that the privateSources of ClusterGrants list.
func TeamPolicy(privateSources ...string) AddressPolicy {
	sorted := slices.Compact(slices.Sorted(slices.Values(privateSources)))
	return AddressPolicy{restricted: true, privateSources: strings.Join(sorted, " ")}
}

// ValidatePrivateSources refuses a range or an IPv6 address that cannot be parsed.
func ValidatePrivateSources(privateSources []string) error {
	for _, entry := range privateSources {
		if strings.ContainsAny(entry, "/:") && !rangeOf(entry).IsValid() {
			return fmt.Errorf("%q is not an address or a CIDR range, such as 10.20.0.0/16", entry)
		}
	}
	return nil
}

// Check says why the hub may not connect to an address that a host resolved to, or returns nil.
// The error leaves the address out, so that a team cannot use it to read the hub's DNS.
func (p AddressPolicy) Check(host string, address netip.Addr) error {
	address = destination(address)
	contains := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	entryContains := func(entry string) bool { return contains(rangeOf(entry)) }
	switch {
	case !p.restricted:
		return nil
	case !address.IsValid() || slices.ContainsFunc(localRanges, contains):
		return fault.FetchFailed("%.253s has a loopback, link-local or metadata address, which no team's App may fetch from; "+
			"use another address, or upload the content with 'pennant apply'", host)
	case !slices.ContainsFunc(privateRanges, contains), p.lists(host), slices.ContainsFunc(strings.Fields(p.privateSources), entryContains):
		return nil
	}
	return fault.FetchFailed("%.253s has a private address; have an administrator add the host to the ClusterGrant's privateSources", host)
}

// lists says whether privateSources has a host's name.
func (p AddressPolicy) lists(host string) bool {
	return slices.Contains(strings.Fields(p.privateSources), strings.ToLower(strings.TrimSuffix(host, ".")))
}

// destination returns the IPv4 address that an IPv6 address is translated to, or else the address without its zone.
func destination(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	switch bytes := address.As16(); {
	case nat64.Contains(address), v4Compatible.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return address
}

// rangeOf parses a CIDR range or a single address. For anything else, the result is invalid and contains no address.
func rangeOf(entry string) netip.Prefix {
	if address, err := netip.ParseAddr(entry); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(entry)
	return prefix
}

func prefixes(ranges ...string) (parsed []netip.Prefix) {
	for _, cidr := range ranges {
		parsed = append(parsed, netip.MustParsePrefix(cidr))
	}
	return parsed
}
