// Writes a stream to a buffer. It begins a burst only when it has all of the burst's data, so that
// it never stalls the memory. It finishes when the last burst is acknowledged.
module vector_mult_writer
  import vector_mult_pkg::*;
(
    input logic clk,
    input logic reset,

    input  logic                   start,
    input  place_t                 first,
    input  count_t                 beats,
    // The bytes of the last beat that are in the buffer.
    input  logic   [BeatBytes-1:0] last_strobes,
    output logic                   finished,

    // Room for a beat is reserved with a promise, and the beat itself is pushed some cycles later.
    output logic  has_room,
    input  logic  promise,
    input  logic  push,
    input  beat_t pushed,

    output logic                  awvalid,
    input  logic                  awready,
    output logic  [         63:0] awaddr,
    output logic  [          7:0] awlen,
    output logic                  wvalid,
    input  logic                  wready,
    output beat_t                 wdata,
    output logic  [BeatBytes-1:0] wstrb,
    output logic                  wlast,
    input  logic                  bvalid
);
  level_t room, unclaimed, claimed, sendable;
  count_t unsent, unacknowledged;
  phase_t phase;
  logic busy, queued;

  wire sending = wvalid && wready;
  assign has_room = room != 0;
  assign wvalid = queued && sendable != 0;
  assign wlast = unsent == 1 || &phase;
  assign wstrb = unsent == 1 ? last_strobes : '1;
  assign finished = busy && unsent == 0 && unacknowledged == 0;

  vector_mult_bursts bursts (
      .*,
      .credit(unclaimed),
      .valid(awvalid),
      .ready(awready),
      .address(awaddr),
      .len(awlen)
  );

  vector_mult_queue queue (
      .*,
      .valid(queued),
      .ready(sending),
      .data (wdata)
  );

  always_ff @(posedge clk) begin
    busy <= start || (busy && !finished);
    room <= room - level_t'(promise) + level_t'(sending);
    unclaimed <= unclaimed + level_t'(push) - claimed;
    sendable <= sendable + claimed - level_t'(sending);
    unacknowledged <= unacknowledged + count_t'(claimed != 0) - count_t'(bvalid);
    unsent <= start ? beats : unsent - count_t'(sending);
    phase <= start ? phase_t'(first) : phase + phase_t'(sending);
    if (reset) begin
      room <= level_t'(QueueBeats);
      {busy, unclaimed, sendable, unacknowledged} <= '0;
    end
  end
endmodule
