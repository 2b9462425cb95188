// A model of AMD's FIFO with one clock.
module xpm_fifo_sync #(
    parameter FIFO_WRITE_DEPTH = 2048, WRITE_DATA_WIDTH = 32, READ_DATA_WIDTH = WRITE_DATA_WIDTH,
    parameter READ_MODE = "std", FIFO_READ_LATENCY = 1, PROG_FULL_THRESH = 10, PROG_EMPTY_THRESH = 10,
    parameter FULL_RESET_VALUE = 0, DOUT_RESET_VALUE = "0", WR_DATA_COUNT_WIDTH = 1, RD_DATA_COUNT_WIDTH = 1,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter FIFO_MEMORY_TYPE = "auto", ECC_MODE = "no_ecc", USE_ADV_FEATURES = "0707", CASCADE_HEIGHT = 0,
    parameter SIM_ASSERT_CHK = 0, EN_SIM_ASSERT_ERR = "warning", WAKEUP_TIME = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic rst, wr_clk, wr_en, rd_en, sleep, injectsbiterr, injectdbiterr,
    input  logic [WRITE_DATA_WIDTH-1:0] din,
    output logic [READ_DATA_WIDTH-1:0] dout,
    output logic full, almost_full, prog_full, wr_ack, overflow, wr_rst_busy,
    output logic empty, almost_empty, prog_empty, data_valid, underflow, rd_rst_busy, sbiterr, dbiterr,
    output logic [WR_DATA_COUNT_WIDTH-1:0] wr_data_count,
    output logic [RD_DATA_COUNT_WIDTH-1:0] rd_data_count
);
  xpm_fifo_async #(
      .FIFO_WRITE_DEPTH(FIFO_WRITE_DEPTH), .WRITE_DATA_WIDTH(WRITE_DATA_WIDTH), .READ_DATA_WIDTH(READ_DATA_WIDTH),
      .READ_MODE(READ_MODE), .FIFO_READ_LATENCY(FIFO_READ_LATENCY), .PROG_FULL_THRESH(PROG_FULL_THRESH),
      .PROG_EMPTY_THRESH(PROG_EMPTY_THRESH), .FULL_RESET_VALUE(FULL_RESET_VALUE),
      .DOUT_RESET_VALUE(DOUT_RESET_VALUE), .WR_DATA_COUNT_WIDTH(WR_DATA_COUNT_WIDTH),
      .RD_DATA_COUNT_WIDTH(RD_DATA_COUNT_WIDTH), .CDC_SYNC_STAGES(0)
  ) fifo (.*, .rd_clk(wr_clk));
endmodule
