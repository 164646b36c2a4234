// The text that packing.py packed.
function unpacked(packed) {
  const digits = new TextEncoder().encode(packed.slice("gzip:0".length));
  const bytes = new DataView(new ArrayBuffer((digits.length / 5) * 4));
  for (let at = 0, word = 0; at < digits.length; at++) {
    word = 85 * word + digits[at] - 40 - (digits[at] > 60) - (digits[at] > 92);
    if (at % 5 === 4) {
      bytes.setUint32(((at - 4) / 5) * 4, word);
      word = 0;
    }
  }
  const squeezed = new Blob([bytes.buffer.slice(0, bytes.byteLength - packed["gzip:".length])]);
  return new Response(squeezed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
