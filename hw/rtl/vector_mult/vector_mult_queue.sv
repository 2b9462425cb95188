// A queue of beats in block RAM. The module that uses it counts its contents, and must never
// overfill it.
module vector_mult_queue
  import vector_mult_pkg::*;
(
    input logic clk,
    input logic reset,

    input logic  push,
    input beat_t pushed,

    output logic  valid,
    input  logic  ready,
    output beat_t data
);
  localparam int Bits = $clog2(QueueBeats);

  beat_t slots[QueueBeats];
  // The positions have one bit more than an index, so that a full queue differs from an empty one.
  level_t head, tail;

  wire fetch = head != tail && (!valid || ready);

  always_ff @(posedge clk) begin
    if (push) slots[tail[Bits-1:0]] <= pushed;
    if (fetch) data <= slots[head[Bits-1:0]];
  end

  always_ff @(posedge clk) begin
    tail  <= tail + level_t'(push);
    head  <= head + level_t'(fetch);
    valid <= fetch || (valid && !ready);
    if (reset) {head, tail, valid} <= '0;
  end
endmodule
