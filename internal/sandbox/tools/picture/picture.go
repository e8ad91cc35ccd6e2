// Package picture turns an image file into one that every provider accepts.
package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	_ "image/gif" // registers the format, as do the next two
	"image/jpeg"
	"image/png"
	"sync"

	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp"

	"harness-node/events"
)

const (
	maxSide  = 2000
	maxBytes = 1 << 20
	// maxPixels is checked before decoding, because a small file can claim a huge image.
	maxPixels = 64 << 20
)

// decoding admits one image at a time, which bounds the node's memory.
var decoding sync.Mutex

// Fit returns an image as a PNG or JPEG blob of at most 2000 pixels a side and 1 MiB, and a
// line that describes it. It decodes every image: a broken one would fail each later request.
func Fit(data []byte) (blob events.Part, caption string, err error) {
	data = withoutMetadata(data)
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return blob, "", fmt.Errorf("not a readable PNG, JPEG, GIF, WebP or BMP image: %w", err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels == 0 || pixels > maxPixels {
		return blob, "", fmt.Errorf("the image is %dx%d, and must have from 1 to %d pixels", config.Width, config.Height, maxPixels)
	}
	decoding.Lock()
	defer decoding.Unlock()
	img, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return blob, "", fmt.Errorf("the image is damaged: %w", err)
	}
	caption = fmt.Sprintf("image, %dx%d", config.Width, config.Height)
	if longSide(img) > maxSide || len(data) > maxBytes || (format != "png" && format != "jpeg") {
		if img, data, format, err = reencode(img, format); err != nil {
			return blob, "", err
		}
		caption += fmt.Sprintf(", shown at %dx%d", img.Bounds().Dx(), img.Bounds().Dy())
	}
	blob = events.Part{Type: events.PartBlob, MediaType: "image/" + format, Data: base64.StdEncoding.EncodeToString(data)}
	return blob, "[" + caption + "]", nil
}

// withoutMetadata keeps only the chunks of a PNG that hold its pixels. Viewers forgive a bad
// checksum on the others, so such files exist, but Go's decoder does not.
func withoutMetadata(data []byte) []byte {
	const signature, framing = "\x89PNG\r\n\x1a\n", 12 // a chunk's length, type and checksum
	rest, isPNG := bytes.CutPrefix(data, []byte(signature))
	if !isPNG {
		return data
	}
	kept := []byte(signature)
	for len(rest) >= framing {
		size := min(framing+int64(binary.BigEndian.Uint32(rest)), int64(len(rest)))
		switch string(rest[4:8]) {
		case "IHDR", "PLTE", "tRNS", "IDAT", "IEND":
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return kept
}

// reencode prefers PNG, which keeps text sharp, then JPEG, then fewer pixels.
func reencode(img image.Image, format string) (image.Image, []byte, string, error) {
	var out bytes.Buffer
	img = shrink(img, min(longSide(img), maxSide))
	if format != "jpeg" {
		if err := png.Encode(&out, img); err != nil || out.Len() <= maxBytes {
			return img, out.Bytes(), "png", err
		}
	}
	for ; ; img = shrink(img, longSide(img)*3/4) {
		out.Reset()
		if err := jpeg.Encode(&out, img, &jpeg.Options{Quality: 85}); err != nil || out.Len() <= maxBytes {
			return img, out.Bytes(), "jpeg", err
		}
	}
}

// shrink scales img onto white, by at most half at a time so that no pixel is skipped.
func shrink(img image.Image, side int) image.Image {
	for {
		from, long := img.Bounds(), longSide(img)
		next := max(side, long/2)
		to := image.NewRGBA(image.Rect(0, 0, max(1, from.Dx()*next/long), max(1, from.Dy()*next/long)))
		draw.Draw(to, to.Bounds(), image.White, image.Point{}, draw.Src)
		draw.ApproxBiLinear.Scale(to, to.Bounds(), img, from, draw.Over, nil)
		if img = to; next == side {
			return img
		}
	}
}

func longSide(img image.Image) int { return max(img.Bounds().Dx(), img.Bounds().Dy()) }
