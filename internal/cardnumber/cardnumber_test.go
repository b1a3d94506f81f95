package cardnumber

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFindAllMatchesEachNetworkWithEachSeparator(t *testing.T) {
	for _, number := range []string{
		"4242 4242 4242 4242", "4222 2222 2222 2", "5555 5555 5555 4444", "2223 0031 2200 3222", "3782 822463 10005",
		"6011 1111 1111 1117", "3056 9300 0902 0004", "3622 720627 1667", "3566 0020 2036 0505", "6200 0000 0000 0005",
		"6205 5000 0000 0000 004", "620550 0000000000004", "6759 6498 2643 8453", "5019 7170 1010 3742",
		"2200 0000 0000 0004", "1354 10014 004955", "42424242 42424242", "42 42 42 42 42 42 42 42",
	} {
		for _, separator := range []string{"", " ", "-", ".", "_", " - ", "\u00a0"} {
			card := strings.ReplaceAll(number, " ", separator)
			assert.Equal(t, [][2]int{{3, 3 + len(card)}}, FindNumbers("pm_"+card+", 12/30"), card)
		}
	}
}

func TestMaskNumbers(t *testing.T) {
	for text, expected := range map[string]string{
		"":                                     "",
		"card4242424242424242exp":              "card****************exp",
		"4242 4242 4242 4242 0131 123":         "******************* 0131 123",
		"order-7-3782-822463-10005-1":          "order-7-*****************-1",
		"4222222222222 x6011111111111117000":   "************* x*******************",
		"4242 4242 4242 4242 4242":             "************************",
		"4242424242424241":                     "4242424242424241",
		"0.4242424242424242":                   "0.4242424242424242",
		"10.4242424242424242":                  "10.****************",
		"abcdefab-4242-4242-4242-4242abcdefab": "abcdefab-4242-4242-4242-4242abcdefab",
		"424242424242":                         "424242424242",
		"94242424242424242":                    "94242424242424242",
		"ab4242424242424242cdef0123456789":     "ab4242424242424242cdef0123456789",
	} {
		assert.Equal(t, expected, MaskNumbers(text))
	}
}

// Run with -v to print the false positive rates listed in docs/benchmarks.md.
func TestFalsePositiveRates(t *testing.T) {
	const sampleCount = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	generateDigits := func(count int) string {
		return fmt.Sprintf("%010d%010d", random.Int64N(1e10), random.Int64N(1e10))[:count]
	}
	generateTime := func() time.Time { // 2020 to 2035
		return time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(random.Int64N(16 * 365 * 24 * int64(time.Hour))))
	}
	generateHex := func() string { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) }
	for _, format := range []struct {
		name     string
		maxRate  float64
		generate func() string
	}{
		{"Unix milliseconds", 0, func() string { return strconv.FormatInt(generateTime().UnixMilli(), 10) }},
		{"Unix microseconds", 0, func() string { return strconv.FormatInt(generateTime().UnixMicro(), 10) }},
		{"Unix nanoseconds", 0, func() string { return strconv.FormatInt(generateTime().UnixNano(), 10) }},
		{"snowflake", 0, func() string { return strconv.FormatInt(1e18+random.Int64N(25e17), 10) }},
		{"YYYYMMDD and 8 digits", 0, func() string { return generateTime().Format("20060102") + generateDigits(8) }},
		{"YYMMDD, dash and 10 digits", 0, func() string { return generateTime().Format("060102-") + generateDigits(10) }},
		{"invoice", 0, func() string { return generateTime().Format("INV-2006-01-") + generateDigits(10) }},
		{"3-7-7 digits", 0, func() string { return generateDigits(3) + "-" + generateDigits(7) + "-" + generateDigits(7) }},
		{"hexadecimal", 0, generateHex},
		{"UUID", 0, func() string {
			hexDigits := generateHex()
			return strings.Join([]string{hexDigits[:8], hexDigits[8:12], hexDigits[12:16], hexDigits[16:20], hexDigits[20:]}, "-")
		}},
		{"EAN-13", 0, func() string {
			code, sum := generateDigits(12), 0
			for i, digit := range code {
				sum += int(digit-'0') * (1 + 2*(i%2))
			}
			return code + strconv.Itoa((10-sum%10)%10)
		}},
		{"12 random digits", 0, func() string { return generateDigits(12) }},
		{"13 random digits", 0.012, func() string { return generateDigits(13) }},
		{"14 random digits", 0.006, func() string { return generateDigits(14) }},
		{"15 random digits", 0.015, func() string { return generateDigits(15) }},
		{"16 random digits", 0.046, func() string { return generateDigits(16) }},
		{"17 random digits", 0.003, func() string { return generateDigits(17) }},
		{"18 random digits", 0.004, func() string { return generateDigits(18) }},
		{"19 random digits", 0.030, func() string { return generateDigits(19) }},
		{"20 random digits", 0, func() string { return generateDigits(20) }},
		{"YYMMDD and 10 digits", 0.046, func() string { return generateTime().Format("060102") + generateDigits(10) }},
	} {
		matchCount := 0
		for range sampleCount {
			if ContainsNumber(format.generate()) {
				matchCount++
			}
		}
		rate := float64(matchCount) / sampleCount
		t.Logf("%s: %.2f%%", format.name, 100*rate)
		assert.LessOrEqual(t, rate, format.maxRate, format.name)
	}
}

func BenchmarkFindAll(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20} {
		text := strings.Repeat("4 ", size/2)
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				FindNumbers(text)
			}
		})
	}
}
