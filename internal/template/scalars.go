package template

// Scalar is a string, number or boolean of a Document. Its BodyField has no offsets.
type Scalar struct {
	BodyField
	position location
}

// BuildPath returns the path that selects the scalar.
func (s Scalar) BuildPath() Path { return s.position.buildPath() }

// ListLocatedScalars is like ListScalars, but also returns the location of each scalar.
func (d Document) ListLocatedScalars() (scalars []Scalar) {
	for _, field := range d.listFields() {
		position, value := field.position, field.value
		scalars = append(scalars, Scalar{position: position, BodyField: BodyField{
			Path: position.String(), Name: position.getName(), Depth: len(position), Value: value.text, IsQuoted: !value.isNumber, IsRaw: value.isNumber,
		}})
	}
	return scalars
}

// GetParentPath returns the JSONPath of the object or array that contains the scalar. If that is an item of an array, the path selects every item.
func (s Scalar) GetParentPath() string {
	parent := s.position[:max(0, len(s.position)-1)]
	if len(parent) > 0 && parent[len(parent)-1].isIndex {
		return parent[:len(parent)-1].String() + "[*]"
	}
	return parent.String()
}
