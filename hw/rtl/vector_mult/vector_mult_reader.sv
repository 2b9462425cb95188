// Reads a buffer into a stream. It requests only as much as its queue has room for, so that it
// never stalls the memory's responses.
module vector_mult_reader
  import vector_mult_pkg::*;
(
    input logic clk,
    input logic reset,

    input logic   start,
    input place_t first,
    input count_t beats,

    output logic         arvalid,
    input  logic         arready,
    output logic  [63:0] araddr,
    output logic  [ 7:0] arlen,
    input  logic         rvalid,
    input  beat_t        rdata,

    output logic  valid,
    input  logic  ready,
    output beat_t data
);
  level_t room, claimed;

  vector_mult_bursts bursts (
      .*,
      .credit(room),
      .valid(arvalid),
      .ready(arready),
      .address(araddr),
      .len(arlen)
  );

  vector_mult_queue queue (
      .*,
      .push  (rvalid),
      .pushed(rdata)
  );

  always_ff @(posedge clk) room <= reset ? level_t'(QueueBeats) : room - claimed + level_t'(valid && ready);
endmodule
