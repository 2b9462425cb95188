// Drives an AXI address channel. It splits a buffer into bursts, and requests each burst once the
// reader has room for all of it, or the writer has all of its data.
module vector_mult_bursts
  import vector_mult_pkg::*;
(
    input logic clk,
    input logic reset,

    input  logic   start,
    input  place_t first,
    input  count_t beats,
    // How many beats the reader has room for, or the writer has ready, and how many of those the
    // burst that is requested in this cycle uses.
    input  level_t credit,
    output level_t claimed,

    output logic        valid,
    input  logic        ready,
    output logic [63:0] address,
    output logic [ 7:0] len
);
  place_t next;
  count_t left;
  level_t to_boundary, length;

  assign to_boundary = level_t'(BurstBeats) - level_t'(phase_t'(next));
  assign length = left < count_t'(to_boundary) ? level_t'(left) : to_boundary;
  assign claimed = credit >= length && (!valid || ready) ? length : '0;

  always_ff @(posedge clk) begin
    valid <= claimed != 0 || (valid && !ready);
    if (claimed != 0) begin
      address <= 64'(next) * 64'(BeatBytes);
      len <= 8'(claimed - 1'b1);
    end
    next <= start ? first : next + place_t'(claimed);
    left <= start ? beats : left - count_t'(claimed);
    if (reset) {valid, left} <= '0;
  end
endmodule
