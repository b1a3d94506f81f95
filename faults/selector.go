package faults

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// LinkID identifies the link to one provider, gateway or store. With an empty Name it identifies every link of a role.
type LinkID struct {
	Role history.Role
	Name string
}

// String returns ROLE or ROLE.NAME, which are values of `link` in a plan.
func (id LinkID) String() string { return strings.TrimSuffix(string(id.Role)+"."+id.Name, ".") }

// ReplicaSuffix follows a store's name in the name of the link to its read replica.
const ReplicaSuffix = ".replica"

// IsReplica reports whether id identifies the link to a store's read replica.
func (id LinkID) IsReplica() bool { return strings.HasSuffix(id.Name, ReplicaSuffix) }

// GetLinkID identifies the links that the fault selects.
func (f Fault) GetLinkID() LinkID { return LinkID{f.Link, f.LinkName} }

// SelectsLink reports whether the fault applies to the link with the given role and name.
func (f Fault) SelectsLink(role history.Role, name string) bool {
	return f.Link == role && (f.LinkName == "" || f.LinkName == name)
}

// SupportsFeatures reports whether a provider can produce the fault at a call that has features.
func (f Fault) SupportsFeatures(features history.CallFeature) bool {
	selectedVariant, _ := f.findVariant()
	return (findKind(f.Kind).requiredFeatures|selectedVariant.requiredFeatures)&^features == 0
}

func (f Fault) hasUnresolvedLink() bool {
	return f.Link != "" && f.Link != history.Customer && !slices.Contains(allRoles, f.Link)
}

// ResolveLink returns the fault with a Link of the form NAME or ROLE.NAME replaced by the role and name of one of links.
// A role takes precedence over a link that is named like it. It returns an error if the resolved fault is invalid.
func (f Fault) ResolveLink(links []LinkID) (Fault, error) {
	if !f.hasUnresolvedLink() {
		return f, f.CheckFields()
	}
	selector := string(f.Link)
	matches := slices.DeleteFunc(slices.Clone(links), func(id LinkID) bool { return id.Name != selector && id.String() != selector })
	switch len(matches) {
	case 0:
		return f, fmt.Errorf("unknown link %.60q; roles: %s; links of this target: %s", selector,
			formatRoles(allRoles), joinNames(links, LinkID.String))
	case 1:
		f.Link, f.LinkName = matches[0].Role, matches[0].Name
		return f, f.CheckFields()
	default:
		return f, fmt.Errorf("link %q is ambiguous; expected one of: %s", selector, joinNames(matches, LinkID.String))
	}
}

func formatRoles(roles roleSet) string {
	return joinNames(roles, func(role history.Role) string { return string(role) })
}
