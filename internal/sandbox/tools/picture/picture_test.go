package picture

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLargeImagesAreMadeToFit(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 2000, 200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for want, img := range map[string]image.Image{
		"image/png [image, 9000x3, shown at 2000x1]":      image.NewGray(image.Rect(0, 0, 9000, 3)),
		"image/jpeg [image, 2000x200, shown at 2000x200]": opaque(noise),
	} {
		var file bytes.Buffer
		if err := png.Encode(&file, img); err != nil {
			t.Fatal(err)
		}
		blob, caption, err := Fit(file.Bytes())
		data, _ := base64.StdEncoding.DecodeString(blob.Data)
		config, _, decodeErr := image.DecodeConfig(bytes.NewReader(data))
		if got := blob.MediaType + " " + caption; err != nil || decodeErr != nil || got != want || len(data) > maxBytes || config.Width > maxSide {
			t.Errorf("got %s, %d bytes, %v, %v; want %s", got, len(data), err, decodeErr, want)
		}
	}
}

func opaque(img *image.RGBA) *image.RGBA {
	for i := 3; i < len(img.Pix); i += 4 {
		img.Pix[i] = 0xff
	}
	return img
}

func TestAHeaderThatClaimsTooMuchIsNotDecoded(t *testing.T) {
	if _, _, err := Fit([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")); err == nil || !strings.Contains(err.Error(), "65535x65535") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedMetadataIsNoReasonToRefuseAnImage(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	const afterHeader = 33
	damaged := file.String()[:afterHeader] + "\x00\x00\x00\x01iCCPx????" + file.String()[afterHeader:]
	if blob, _, err := Fit([]byte(damaged)); err != nil || blob.Data != base64.StdEncoding.EncodeToString(file.Bytes()) {
		t.Errorf("got %q, %v", blob.Data, err)
	}
}
