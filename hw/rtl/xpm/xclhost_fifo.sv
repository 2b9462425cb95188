// The FIFO behind all the xpm_fifo_* models. Its two sides may differ in width, so positions are
// counted in grains. A grain is one word of the narrower side.
module xclhost_fifo #(
    parameter int Depth = 16,
    parameter int WriteBits = 8,
    parameter int ReadBits = 8,
    parameter bit FallsThrough = 0,
    parameter int ReadLatency = 1,
    // The cycles that each side's position takes to reach the other.
    parameter int Crossing = 0,
    parameter int FullThreshold = 10,
    parameter int EmptyThreshold = 10,
    parameter bit FullInReset = 0,
    parameter logic [ReadBits-1:0] ResetValue = '0
) (
    input logic rst,

    input  logic                 wr_clk,
    input  logic                 wr_en,
    input  logic [WriteBits-1:0] din,
    output logic                 full,
    output logic                 almost_full,
    output logic                 prog_full,
    output logic                 wr_ack,
    output logic                 overflow,
    output logic                 wr_rst_busy,
    output int                   written,

    input  logic                rd_clk,
    input  logic                rd_en,
    output logic [ReadBits-1:0] dout,
    output logic                empty,
    output logic                almost_empty,
    output logic                prog_empty,
    output logic                data_valid,
    output logic                underflow,
    output logic                rd_rst_busy,
    output int                  readable
);
  localparam int Grain = WriteBits < ReadBits ? WriteBits : ReadBits;
  localparam int InWrite = WriteBits / Grain, InRead = ReadBits / Grain;
  // First-word fall-through adds two registers, and so two words of capacity and two cycles of
  // delay. A FIFO with two clocks holds one word fewer.
  localparam int Capacity = (Depth - int'(Crossing > 0)) * InWrite + (FallsThrough ? 2 * InRead : 0);
  localparam int Forward = Crossing + (FallsThrough ? 2 : 0);
  localparam int Latency = FallsThrough ? 0 : ReadLatency;
  localparam int Bits = $clog2(Capacity);

  logic [Grain-1:0] grains[2**Bits];
  logic [ReadBits-1:0] front, last_read, words;
  // Positions wrap, and only their differences matter.
  int tail = 0, head = 0, tail_seen, head_seen;
  logic [3:0] resetting = '0;
  logic write_side_is_reset = 0, read_side_was_reset, arrives;

  wire writing = wr_en && !full && !wr_rst_busy && !rst;
  wire reading = rd_en && !empty;

  xclhost_delay #(32, Forward) forward (rd_clk, tail, tail_seen);
  xclhost_delay #(32, Crossing) backward (wr_clk, head, head_seen);
  xclhost_delay #(1, Forward) reset_forward (rd_clk, write_side_is_reset, rd_rst_busy);
  xclhost_delay #(1, Crossing) reset_backward (wr_clk, rd_rst_busy, read_side_was_reset);

  assign written = (tail - head_seen + InWrite - 1) / InWrite;
  assign wr_rst_busy = write_side_is_reset || read_side_was_reset || resetting != 0;
  assign full = wr_rst_busy ? FullInReset : written >= Capacity / InWrite;
  assign almost_full = wr_rst_busy ? FullInReset : written >= Capacity / InWrite - 1;
  assign prog_full = wr_rst_busy ? FullInReset : written >= FullThreshold;

  always_ff @(posedge wr_clk) begin
    // A reset lasts until the read side has dropped what it holds.
    write_side_is_reset <= rst || (write_side_is_reset && !read_side_was_reset);
    resetting <= {resetting[2:0], rst};
    wr_ack <= writing;
    overflow <= wr_en && !writing;
    if (writing) begin
      for (int i = 0; i < InWrite; i++) grains[Bits'(tail+i)] <= din[Grain*i+:Grain];
      tail <= tail + InWrite;
    end
  end

  assign readable = rd_rst_busy ? 0 : (tail_seen - head) / InRead;
  assign empty = readable == 0;
  assign almost_empty = readable <= 1;
  assign prog_empty = readable <= EmptyThreshold;
  always_comb for (int i = 0; i < InRead; i++) front[Grain*i+:Grain] = grains[Bits'(head+i)];

  initial last_read = ResetValue;
  always @(posedge rd_clk) begin
    underflow <= rd_en && empty;
    if (rd_rst_busy) {head, last_read} <= {tail_seen, ResetValue};
    else if (reading) {head, last_read} <= {head + InRead, front};
  end

  xclhost_delay #(ReadBits, Latency > 1 ? Latency - 1 : 0) output_stages (rd_clk, last_read, words);
  xclhost_delay #(1, Latency) valid_stages (rd_clk, reading, arrives);
  assign dout = Latency == 0 && !empty ? front : words;
  assign data_valid = FallsThrough ? !empty : arrives;
endmodule
