// Multiplies two beats element by element, in a pipeline that never stalls. Synthesis can move the
// registers before and after the multiplication into the DSP blocks.
module vector_mult_lanes
  import vector_mult_pkg::*;
(
    input logic clk,
    input logic reset,

    input logic  take,
    input beat_t a,
    input beat_t b,

    output logic  valid,
    output beat_t product
);
  beat_t held_a, held_b, multiplied;
  logic [1:0] filled;

  always_ff @(posedge clk) begin
    held_a <= a;
    held_b <= b;
    for (int lane = 0; lane < Lanes; lane++) multiplied[lane] <= held_a[lane] * held_b[lane];
    product <= multiplied;
    {valid, filled} <= reset ? '0 : {filled, take};
  end
endmodule
