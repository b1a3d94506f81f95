package stripe

import (
	"slices"
	"sort"
	"strconv"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
)

// listedResource is an object that a list can filter by the parameters of its route.
type listedResource interface {
	resource
	matchesFilters(params formParams) bool
}

type listPage[T any] struct {
	Object   string  `json:"object"`
	Data     []T     `json:"data"`
	HasMore  bool    `json:"has_more"`
	NextPage *string `json:"next_page,omitempty"`
	URL      string  `json:"url"`
}

// newFirstPage returns up to pageSize items, in their order.
func newFirstPage[T any](items []T, pageSize int, url string) *listPage[T] {
	return &listPage[T]{Object: "list", Data: items[:min(pageSize, len(items))], HasMore: len(items) > pageSize, URL: url}
}

// newNewestFirstList returns the page that an object embeds. items is ordered oldest first.
func newNewestFirstList[T any](items []T, url string) *listPage[T] {
	items = slices.Clone(items)
	slices.Reverse(items)
	return newFirstPage(items, defaultPageSize, url)
}

func parsePageSize(params formParams) (int, *apiError) {
	limit, apiErr := params.parseInteger("limit", 1, defaultPageSize)
	return int(min(limit, maxPageSize)), apiErr
}

func newListHandler[T listedResource](m *mock, objects *collection[T]) handlerFunc {
	return func(call *apiCall) (any, *apiError) { return buildFilteredPage(m, call, *objects) }
}

func buildFilteredPage[T listedResource](m *mock, call *apiCall, items []T) (*listPage[T], *apiError) {
	return buildPage(m, call, items, func(item T) bool { return item.matchesFilters(call.params) })
}

// buildPage returns a page, newest first, of the items for which isMatch returns true. Items is ordered oldest first.
func buildPage[T resource](m *mock, call *apiCall, items []T, isMatch func(T) bool) (*listPage[T], *apiError) {
	pageSize, apiErr := parsePageSize(call.params)
	if apiErr == nil {
		items, apiErr = applyBounds(m, call, items)
	}
	if apiErr != nil {
		return nil, apiErr
	}
	// A page is adjacent to its cursor, so with ending_before the iteration starts at the oldest item.
	isBackward := call.params.Has("ending_before")
	iterator := slices.Backward(items)
	if isBackward {
		iterator = slices.All(items)
	}
	page := &listPage[T]{Object: "list", Data: []T{}, URL: call.URL.Path}
	for _, item := range iterator {
		if !isMatch(item) {
			continue
		}
		if page.HasMore = len(page.Data) == pageSize; page.HasMore {
			break
		}
		page.Data = append(page.Data, item)
	}
	if isBackward {
		slices.Reverse(page.Data)
	}
	return page, nil
}

// applyBounds restricts items to the call's cursors and creation time bounds.
func applyBounds[T resource](m *mock, call *apiCall, items []T) ([]T, *apiError) {
	// A bound splits items at the first item whose value is at least the parameter's value plus offset.
	for _, bound := range []struct {
		param        string
		isCursor     bool
		offset       int64
		isUpperBound bool
	}{
		{"starting_after", true, 0, true}, {"page", true, 0, true}, {"ending_before", true, 1, false},
		{"created[lt]", false, 0, true}, {"created[lte]", false, 1, true}, {"created", false, 1, true},
		{"created[gte]", false, 0, false}, {"created[gt]", false, 1, false}, {"created", false, 0, false},
	} {
		text := call.params.Get(bound.param)
		if text == "" {
			continue
		}
		getValue := func(item T) int64 { return item.getBase().Created }
		threshold, err := strconv.ParseInt(text, 10, 64)
		if bound.isCursor {
			item, ok := m.objectsByID[text].(T)
			if !ok {
				return nil, newParamError(bound.param, "resource_missing", "No such object: '%s'", text)
			}
			getValue = func(item T) int64 { return int64(item.getBase().index) }
			threshold = getValue(item)
		} else if err != nil {
			return nil, newParamError(bound.param, "parameter_invalid_integer", "%s must be a Unix time, not %q.", bound.param, text)
		}
		splitIndex := sort.Search(len(items), func(i int) bool { return getValue(items[i])-bound.offset >= threshold })
		if bound.isUpperBound {
			items = items[:splitIndex]
		} else {
			items = items[splitIndex:]
		}
	}
	return items, nil
}
